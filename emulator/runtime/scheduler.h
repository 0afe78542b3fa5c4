// Runs a grid's threads on one host thread. The calls that kernels make are in cuda/calls.h.
#pragma once

#include <string>

#pragma GCC visibility push(hidden)
namespace opdrift::emulator {

// Lets every other thread of the block take a step first.
void preempt();
// Returns from runGrid at once. Device code has no destructors that matter.
[[noreturn]] void abandonGrid();
// Such as "thread (3, 0, 0) of block (1, 0, 0)".
std::string describeThread();

}  // namespace opdrift::emulator
#pragma GCC visibility pop
