// All that compiled kernels ask of the runtime, apart from the compiler's hooks on each access.
#pragma once

#include "emulator/cuda/types.h"
#include "emulator/launch_site.h"

#pragma GCC visibility push(hidden)
namespace opdrift::emulator {

struct LaunchShape {
  dim3 grid;
  dim3 block;
  std::size_t sharedBytes = 0;
};

// Calls `thread` with `arguments` once for each thread of the grid.
void runGrid(const LaunchSite& site, const LaunchShape& shape, void (*thread)(void*),
             void* arguments, std::size_t argumentBytes) noexcept;

// Waits for the block, and gives how many of its threads voted true and how many false.
uint2 waitForBlock(bool vote) noexcept;
// These two wait for the lanes of `mask`.
std::uint64_t shuffleBits(unsigned mask, std::uint64_t bits, unsigned sourceLane) noexcept;
unsigned ballot(unsigned mask, bool vote) noexcept;
void fence() noexcept;
void beforeAtomic(void* address, std::size_t bytes, void* code) noexcept;
void checkAlignment(std::uintptr_t address, std::size_t alignment) noexcept;

// One `__shared__` declaration.
struct SharedVariable {
  std::uint64_t launch;
  void* data;
};
void* staticShared(SharedVariable& variable, std::size_t bytes) noexcept;
void* dynamicShared() noexcept;

// Ends the run as not supported.
[[noreturn]] void unsupported(const char* what);

}  // namespace opdrift::emulator
#pragma GCC visibility pop
