// Until a block fences, CUDA does not promise that other blocks see its plain stores. Holding them
// back makes blocks that run one after another race as if they ran side by side.
#pragma once

#include <cstddef>

#pragma GCC visibility push(hidden)
namespace opdrift::emulator {

// Before a plain store to global memory.
void logStore(void* address, std::size_t bytes);
// At the end of a block: undoes the stores that it has not fenced.
void holdBackStores();
// At the end of a launch: does them again.
void releaseStores();

}  // namespace opdrift::emulator
#pragma GCC visibility pop
