// The device's memory, and the shadow that says what state each byte is in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#pragma GCC visibility push(hidden)
namespace opdrift::emulator {

// Only a thread that waits is held to this. The odd part spreads stacks over the cache.
inline constexpr std::size_t kStackBytes = (32 << 10) + 320;
// One mapping holds these three in order, so that a subtraction classifies any address.
inline constexpr std::size_t kStacksBytes = 34 << 20;
inline constexpr std::size_t kSharedBytes = 1 << 20;
inline constexpr std::size_t kGlobalBytes = 511 << 20;
inline constexpr std::size_t kShadowedBytes = kSharedBytes + kGlobalBytes;
// With its shadow, this much stays within ClusterFuzz's limit.
inline constexpr std::size_t kMostBytes = 128 << 20;

enum class ByteState : std::uint8_t { offLimits = 0, unwritten = 1, written = 0xff };

// When a place was last written and read, by Epochs::now. An atomic's time is odd.
struct History {
  std::uint32_t written;
  std::uint32_t read;
};

struct AddressSpace {
  char* stacks = nullptr;
  char* shadowed = nullptr;
  ByteState* states = nullptr;
  History* histories = nullptr;

  // Under kShadowedBytes for shared and global memory.
  std::size_t offsetOf(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(shadowed);
  }
  bool isOnStack(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(stacks) <
           kStacksBytes;
  }
  // Bytes are grouped by their place in a word, so that the histories of floats lie together.
  History& historyAt(std::size_t offset) const {
    return histories[offset % 4 * (kShadowedBytes / 4) + offset / 4];
  }
};

extern constinit AddressSpace space;

void reserveAddressSpace();
void setState(const void* data, std::size_t bytes, ByteState state);

// Null if that is more than the limit allows.
void* allocate(std::size_t bytes);
void deallocate(void* data);
void limitAllocations(std::size_t bytes);

// A launch lays shared memory out anew, and each block finds it unwritten.
void layOutSharedMemory(std::size_t dynamicBytes);
void resetSharedMemory();

// Such as "8 bytes past the end of an allocation of 48 bytes".
std::string describePlace(const void* address);

}  // namespace opdrift::emulator
#pragma GCC visibility pop
