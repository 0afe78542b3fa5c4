#pragma once

#include <stdexcept>
#include <string>

#include "core/base/text.h"

namespace opdrift {

// The user's input or usage is at fault. The message says what is wrong and what would be right.
class BadInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw BadInput(strCat(parts...));
}

template <class... Parts>
void require(bool holds, const Parts&... parts) {
  if (!holds) refuse(parts...);
}

// Runs `step`, and puts the line number in front of its refusal. Line 0 stands for none.
template <class Step>
auto onLine(int line, Step step) {
  try {
    return step();
  } catch (const BadInput& error) {
    if (line == 0) throw;
    refuse("line ", line, ": ", error.what());
  }
}

}  // namespace opdrift
