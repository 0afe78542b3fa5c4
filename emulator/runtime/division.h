// A GPU divides an integer by zero, or the lowest by -1, without a trap, and x86 does not.
#pragma once

#pragma GCC visibility push(hidden)
namespace opdrift::emulator {

// Between these, such a division in a kernel gives the dividend, and a remainder of zero.
void catchDivisionTraps();
void releaseDivisionTraps();

}  // namespace opdrift::emulator
#pragma GCC visibility pop
