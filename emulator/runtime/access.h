// Checks each access to memory: for bounds, alignment, unwritten bytes and races.
#pragma once

#pragma GCC visibility push(hidden)
namespace opdrift::emulator {

// At the end of a launch: reports a read that looked like the start of a narrow atomic, and was
// not.
void checkPartialWord();

}  // namespace opdrift::emulator
#pragma GCC visibility pop
