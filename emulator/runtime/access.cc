// Kernels are compiled with -fsanitize=thread only for its calls before each access. They come
// here, and not to ThreadSanitizer.

#include "emulator/runtime/access.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "emulator/runtime/device.h"
#include "emulator/runtime/memory.h"
#include "emulator/runtime/scheduler.h"
#include "emulator/runtime/store_buffer.h"

namespace opdrift::emulator {
namespace {

enum class Access : std::uint8_t { read, write, atomic };

// An atomic on a narrow type reads the word that holds it, and then swaps that word. The word may
// reach past the tensor.
struct PartialWord {
  const void* address = nullptr;
  const void* code = nullptr;
  std::string what;
};
constinit PartialWord partialWord;

std::string describe(Access access, std::size_t bytes) {
  const std::string who = device.isInKernel ? describeThread() : "the host";
  return who + (access == Access::read ? " read " : " wrote ") + std::to_string(bytes) +
         (bytes == 1 ? " byte " : " bytes ");
}

bool contains(std::span<const char> range, const void* address) {
  return bitCast<std::uintptr_t>(address) - bitCast<std::uintptr_t>(range.data()) < range.size();
}

__attribute__((noinline)) void checkHostMemory(Access access, const void* address,
                                               std::size_t bytes, const void* code) {
  if (device.site->isStandIn || contains(libraryImage(), address) ||
      contains(device.arguments, address))
    return;
  fail(Fault::Kind::strayAccess, describe(access, bytes) + describePlace(address), code);
}

// Null if all of it may be touched.
const void* firstOffLimits(const void* address, std::size_t bytes) {
  const std::size_t offset = space.offsetOf(address);
  if (offset >= kShadowedBytes) return address;
  const ByteState* states = space.states + offset;
  const ByteState* end = states + std::min(bytes, kShadowedBytes - offset);
  const ByteState* found = std::find(states, end, ByteState::offLimits);
  return found != end ? static_cast<const char*>(address) + (found - states) : nullptr;
}

// For an access to bytes that are not all written.
__attribute__((noinline)) void checkStates(Access access, const void* address, std::size_t bytes,
                                           const void* code) {
  const std::size_t offset = space.offsetOf(address);
  if (const void* stray = firstOffLimits(address, bytes)) {
    const bool isPartialWord = bytes == 4 && offset % 4 == 0 && stray != address;
    if (isPartialWord && access == Access::atomic) {
      partialWord.address = nullptr;
    } else if (!isPartialWord || access == Access::write) {
      fail(Fault::Kind::strayAccess, describe(access, bytes) + describePlace(stray), code);
    } else if (!device.schedule.interleaves) {
      checkPartialWord();
      partialWord = {address, code, describe(access, bytes) + describePlace(stray)};
    }
    return;
  }
  if (access != Access::write) noteHazard(Hazard::Kind::unwrittenRead, offset < kSharedBytes, code);
  if (access != Access::read) setState(address, bytes, ByteState::written);
}

// Whether the access at `time` was another thread's, with no barrier in between.
inline bool isUnordered(std::uint32_t time, bool isShared) {
  const Epochs& epochs = device.epochs;
  const auto isIn = [time](std::uint32_t from, std::uint32_t to) {
    return time - from < to - from;
  };
  return isIn(epochs.launch, epochs.now) &&
         (isIn(epochs.warpSync, epochs.now) || isIn(epochs.barrier, epochs.warp) ||
          (!isShared && isIn(epochs.launch, epochs.block)));
}

template <Access kAccess>
inline void checkRace(std::size_t offset, const void* code) {
  const bool isShared = offset < kSharedBytes;
  History& history = space.historyAt(offset);
  const bool bothAtomic = kAccess == Access::atomic && history.written % 2 == 1;
  const bool followsRead = isUnordered(history.read, isShared);
  if ((!bothAtomic && isUnordered(history.written, isShared)) ||
      (kAccess != Access::read && followsRead)) [[unlikely]]
    noteHazard(Hazard::Kind::race, isShared, code);
  if (kAccess != Access::read) {
    history.written = device.epochs.now + (kAccess == Access::atomic ? 1 : 0);
  } else if (!followsRead) {
    // Otherwise the other thread's read is the one that a write of ours would race with.
    history.read = device.epochs.now;
  }
}

inline bool isAllIn(ByteState state, std::size_t offset, std::size_t bytes) {
  const std::uint64_t wanted = 0x0101010101010101U * static_cast<unsigned>(state);
  if (bytes <= sizeof wanted) return std::memcmp(space.states + offset, &wanted, bytes) == 0;
  return bytes <= kShadowedBytes - offset &&
         std::all_of(space.states + offset, space.states + offset + bytes,
                     [state](ByteState each) { return each == state; });
}

template <Access kAccess>
__attribute__((always_inline)) inline void checkDeviceMemory(void* address, std::size_t bytes,
                                                             const void* code) {
  const std::size_t offset = space.offsetOf(address);
  if (device.schedule.interleaves) [[unlikely]]
    preempt();
  if (!isAllIn(ByteState::written, offset, bytes)) {
    if (kAccess == Access::write && isAllIn(ByteState::unwritten, offset, bytes)) {
      std::memset(space.states + offset, static_cast<int>(ByteState::written), bytes);
    } else {
      checkStates(kAccess, address, bytes, code);
    }
  }
  if (!device.schedule.interleaves) [[likely]] {
    for (std::size_t word = 0; word < bytes; word += 4) checkRace<kAccess>(offset + word, code);
  } else if (kAccess == Access::write && offset >= kSharedBytes) {
    logStore(address, bytes);
  }
}

__attribute__((noinline)) void failHostAccess(Access access, std::size_t bytes, const void* code) {
  fail(Fault::Kind::strayAccess, describe(access, bytes) + "of the device's memory", code);
}

__attribute__((noinline)) void failAlignmentAt(std::uintptr_t address, std::size_t alignment,
                                               const void* code) {
  fail(Fault::Kind::misalignedAccess,
       describeThread() + " made an access of " + std::to_string(alignment) +
           " bytes at an address that is aligned to " + std::to_string(address & -address),
       code);
}

template <Access kAccess>
__attribute__((always_inline)) inline void checkOffStack(void* address, std::size_t bytes,
                                                         std::size_t alignment, const void* code) {
  const bool isOnDevice = space.offsetOf(address) < kShadowedBytes && space.shadowed != nullptr;
  if (!device.isInKernel) {
    if (isOnDevice) failHostAccess(kAccess, bytes, code);
  } else if (!isOnDevice) {
    checkHostMemory(kAccess, address, bytes, code);
  } else if (bitCast<std::uintptr_t>(address) % alignment != 0) {
    failAlignmentAt(bitCast<std::uintptr_t>(address), alignment, code);
  } else {
    checkDeviceMemory<kAccess>(address, bytes, code);
  }
}

// Out of line, so that an access to a local variable saves no registers.
template <Access kAccess, std::size_t kBytes, std::size_t kAlignment>
__attribute__((noinline)) void checkFixed(void* address, const void* code) {
  checkOffStack<kAccess>(address, kBytes, kAlignment, code);
}

template <Access kAccess>
__attribute__((noinline)) void checkRange(const void* address, std::size_t bytes,
                                          const void* code) {
  if (bytes > 0) checkOffStack<kAccess>(const_cast<void*>(address), bytes, 1, code);
}

// For the host's copies. False, with a fault, if the range is not all within one allocation.
bool checkTransfer(Access access, const void* address, std::size_t bytes, const void* code) {
  const void* stray = firstOffLimits(address, bytes);
  if (stray != nullptr)
    fail(Fault::Kind::strayAccess, describe(access, bytes) + describePlace(stray), code);
  return stray == nullptr;
}

}  // namespace

void checkPartialWord() {
  if (std::exchange(partialWord.address, nullptr) != nullptr)
    fail(Fault::Kind::strayAccess, partialWord.what, partialWord.code);
}

void beforeAtomic(void* address, std::size_t bytes, void* code) noexcept {
  if (!space.isOnStack(address)) checkOffStack<Access::atomic>(address, bytes, bytes, code);
}

// A thread's own arrays are registers on a GPU, and those have no alignment.
void checkAlignment(std::uintptr_t address, std::size_t alignment) noexcept {
  if (space.offsetOf(bitCast<const void*>(address)) < kShadowedBytes)
    failAlignmentAt(address, alignment, __builtin_return_address(0));
}

// NOLINTBEGIN(bugprone-reserved-identifier): the compiler chooses these names.
#define OPDRIFT_HOOK(name, access, bytes, alignment)                                      \
  extern "C" void name(void* address) {                                                   \
    if (!space.isOnStack(address))                                                        \
      checkFixed<Access::access, bytes, alignment>(address, __builtin_return_address(0)); \
  }
#define OPDRIFT_HOOKS(bytes)                                 \
  OPDRIFT_HOOK(__tsan_read##bytes, read, bytes, bytes)       \
  OPDRIFT_HOOK(__tsan_write##bytes, write, bytes, bytes)     \
  OPDRIFT_HOOK(__tsan_unaligned_read##bytes, read, bytes, 1) \
  OPDRIFT_HOOK(__tsan_unaligned_write##bytes, write, bytes, 1)
OPDRIFT_HOOKS(1)
OPDRIFT_HOOKS(2)
OPDRIFT_HOOKS(4)
OPDRIFT_HOOKS(8)
OPDRIFT_HOOKS(16)

extern "C" void __tsan_init() {}
extern "C" void __tsan_vptr_read(void** /*address*/) {}
extern "C" void __tsan_vptr_update(void** /*address*/, void* /*value*/) {}

extern "C" void* __tsan_memmove(void* to, const void* from, std::size_t bytes) {
  const void* code = __builtin_return_address(0);
  if (!space.isOnStack(from)) checkRange<Access::read>(from, bytes, code);
  if (!space.isOnStack(to)) checkRange<Access::write>(to, bytes, code);
  return std::memmove(to, from, bytes);
}

extern "C" __attribute__((alias("__tsan_memmove"))) void* __tsan_memcpy(void*, const void*,
                                                                        std::size_t);

extern "C" void* __tsan_memset(void* to, int value, std::size_t bytes) {
  if (!space.isOnStack(to)) checkRange<Access::write>(to, bytes, __builtin_return_address(0));
  return std::memset(to, value, bytes);
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace opdrift::emulator

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t /*stream*/) {
  using namespace opdrift::emulator;
  if (bytes == 0) return cudaSuccess;
  const auto isOnDevice = [kind](const void* address, cudaMemcpyKind oneWay) {
    return kind == oneWay || kind == cudaMemcpyDeviceToDevice ||
           space.offsetOf(address) < kShadowedBytes;
  };
  const bool fromDevice = isOnDevice(from, cudaMemcpyDeviceToHost);
  const bool toDevice = isOnDevice(to, cudaMemcpyHostToDevice);
  const void* code = __builtin_return_address(0);
  if ((fromDevice && !checkTransfer(Access::read, from, bytes, code)) ||
      (toDevice && !checkTransfer(Access::write, to, bytes, code)))
    return cudaErrorLaunchFailure;
  std::memmove(to, from, bytes);
  if (fromDevice && toDevice) {
    std::memmove(space.states + space.offsetOf(to), space.states + space.offsetOf(from), bytes);
  } else if (toDevice) {
    setState(to, bytes, ByteState::written);
  }
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t /*stream*/) {
  using namespace opdrift::emulator;
  if (bytes == 0) return cudaSuccess;
  if (!checkTransfer(Access::write, to, bytes, __builtin_return_address(0)))
    return cudaErrorLaunchFailure;
  std::memset(to, value, bytes);
  setState(to, bytes, ByteState::written);
  return cudaSuccess;
}
