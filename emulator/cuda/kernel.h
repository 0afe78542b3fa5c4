// What tools/translate.py turns launches, shared memory and aligned vectors into.
#pragma once

#include "emulator/cuda/calls.h"
#include "emulator/cuda/runtime_api.h"

// Constant as far as any one thread can tell. Only a constant scalar is spared the access hooks.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define OPDRIFT_BUILT_IN(name)                              \
  inline constexpr struct name##Type {                      \
    static const unsigned x __asm__("opdrift_" #name "_x"); \
    static const unsigned y __asm__("opdrift_" #name "_y"); \
    static const unsigned z __asm__("opdrift_" #name "_z"); \
    operator dim3() const { return {x, y, z}; }             \
  } name{};
// NOLINTEND(bugprone-macro-parentheses)
#pragma GCC visibility push(hidden)
OPDRIFT_BUILT_IN(threadIdx)
OPDRIFT_BUILT_IN(blockIdx)
OPDRIFT_BUILT_IN(blockDim)
OPDRIFT_BUILT_IN(gridDim)
extern const unsigned opdriftLane;
#pragma GCC visibility pop
#undef OPDRIFT_BUILT_IN

#define OPDRIFT_UNCHECKED __attribute__((no_sanitize("thread")))

namespace opdrift::emulator {

template <class Thread>
OPDRIFT_UNCHECKED void callThread(void* thread) {
  (*static_cast<Thread*>(thread))();
}

template <class Kernel>
struct Launch {
  LaunchSite site;
  Kernel kernel;
  LaunchShape shape;

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    auto thread = [kernel = kernel, arguments...]() OPDRIFT_UNCHECKED { kernel(arguments...); };
    runGrid(site, shape, callThread<decltype(thread)>, &thread, sizeof thread);
  }
};

// Launches run at once, so the stream does not matter.
template <class Kernel>
Launch<Kernel> launch(const LaunchSite& site, Kernel kernel, dim3 grid, dim3 block,
                      std::size_t sharedBytes = 0, cudaStream_t /*stream*/ = nullptr) {
  return {site, kernel, {grid, block, sharedBytes}};
}

// Runs `work` in place of a closed library. Its accesses are checked like a kernel's.
template <class Work>
void standIn(const char* library, Work work) {
  runGrid({library, "", 0, "", true}, {}, callThread<Work>, &work, sizeof work);
}

// A GPU moves an over-aligned struct in one access, and faults if it is not aligned. As the last
// member, this takes no room and has the struct's address.
template <std::size_t kAlignment>
struct AlignmentCheck {
  AlignmentCheck() = default;
  AlignmentCheck(const AlignmentCheck& other) { *this = other; }

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it has no state.
  AlignmentCheck& operator=(const AlignmentCheck& other) {
    check(this);
    check(&other);
    return *this;
  }

  static void check(const void* address) {
    auto bits = reinterpret_cast<std::uintptr_t>(address);
    __asm__("" : "+r"(bits));  // Or the compiler takes the alignment on trust.
    if (bits % kAlignment != 0) checkAlignment(bits, kAlignment);
  }
};

}  // namespace opdrift::emulator
