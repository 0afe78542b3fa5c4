// Spells a call as people write it in Python.
#pragma once

#include <span>

#include "core/ir/program.h"

namespace opdrift {

std::string toPython(const Literal& literal);

class PythonCall {
 public:
  PythonCall(std::string_view function, std::span<const std::string> operands);

  PythonCall& with(const Literal& value);
  PythonCall& with(std::string_view keyword, const Literal& value);
  // Leaves the argument out where it has its default value.
  PythonCall& with(std::string_view keyword, const Literal& value, const Literal& fallback);

  // NOLINTNEXTLINE(google-explicit-constructor): so that a chain of calls can be returned.
  operator std::string() const;

 private:
  std::string function_;
  std::vector<std::string> arguments_;
};

}  // namespace opdrift
