// What a worker sends. None of it is trusted: a worker's memory may be corrupt.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "core/ir/trace.h"

namespace opdrift::python {

struct PythonError {
  std::vector<std::string> kinds;  // The classes of the exception and its causes, outermost first.
  std::string message;
  int status = 0;  // Of a command that failed, or minus the signal that ended it.
};

// The outcome of one section.
struct Reply {
  struct Tensor {
    SharedTensor host;  // Null for None.
    LayoutKind layout = LayoutKind::contiguous;
  };

  Index section = 0;
  std::vector<Tensor> tensors;
  std::optional<PythonError> error;
};

// What an interpreter offers.
struct Inspection {
  std::string python;
  std::vector<std::pair<std::string, std::string>> versions;  // Empty for a missing module.
  std::vector<LeakProbe> leakProbes;

  std::string versionOf(std::string_view module) const;
};

// Both throw BadInput for anything else.
Reply parseReply(std::string_view body);
Inspection parseInspection(std::string_view body);

}  // namespace opdrift::python
