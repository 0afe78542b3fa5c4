// Block coverage of a prebuilt LibTorch, and of the libraries that extend it. Every function starts
// with a breakpoint, and its first call sets one on each of its blocks. Each is hit once and then
// gone, so code that has been seen runs at full speed.
#pragma once

#include <string>

#include "core/ir/tensor.h"

namespace opdrift::breakpoints {

// Returns why they cannot work here, or nothing. Call it after any other handler of SIGTRAP is set.
std::string arm(bool asFeedback);

Index reached();

// Call before each program.
void beginProgram();

}  // namespace opdrift::breakpoints
