#include "emulator/runtime/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <vector>

#include "emulator/runtime/device.h"

namespace opdrift::emulator {

constinit AddressSpace space;

namespace {

// What PyTorch's caching allocator promises.
constexpr std::size_t kAlignment = 512;
// A gap is never touched, so a wide one costs nothing. Only an access that clears it is missed.
constexpr std::size_t kLeastGap = (16 << 10) + kAlignment;
constexpr std::size_t kLargeBytes = 4 << 20;

struct Allocation {
  std::size_t start;
  std::size_t bytes;

  std::size_t end() const { return start + bytes; }
  std::size_t nextStart() const {
    return (end() + std::max(kLeastGap, bytes) + kAlignment - 1) / kAlignment * kAlignment;
  }
};

// Each is sorted. They are never destroyed, as LibTorch may free a tensor at exit.
std::vector<Allocation>& globalAllocations = *new std::vector<Allocation>;
std::vector<Allocation>& sharedAllocations = *new std::vector<Allocation>;
std::size_t bytesInUse = 0;
std::size_t largestAllowed = kMostBytes;

void* reserve(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return memory;
}

void* renew(const Allocation& allocation) {
  char* data = space.shadowed + allocation.start;
  std::memset(data, device.settings.fill, allocation.bytes);
  setState(data, allocation.bytes, ByteState::unwritten);
  return data;
}

// So that one large program does not keep its pages for the life of the process.
void releasePages() {
  const std::size_t from =
      globalAllocations.empty() ? kSharedBytes : globalAllocations.back().end();
  const std::size_t start = (from / kLargeBytes + 1) * kLargeBytes;
  if (start >= kShadowedBytes) return;
  madvise(space.shadowed + start, kShadowedBytes - start, MADV_DONTNEED);
  madvise(space.states + start, kShadowedBytes - start, MADV_DONTNEED);
  for (std::size_t byte = 0; byte < 4; ++byte) {
    madvise(&space.historyAt(start + byte), (kShadowedBytes - start) / 4 * sizeof(History),
            MADV_DONTNEED);
  }
}

}  // namespace

void reserveAddressSpace() {
  if (space.stacks != nullptr) return;
  space.stacks = static_cast<char*>(reserve(kStacksBytes + kShadowedBytes));
  space.shadowed = space.stacks + kStacksBytes;
  // With room for an access that starts at the last byte.
  space.states = static_cast<ByteState*>(reserve(kShadowedBytes + kAlignment));
  space.histories = static_cast<History*>(reserve(kShadowedBytes * sizeof(History)));
}

void setState(const void* data, std::size_t bytes, ByteState state) {
  if (bytes > 0) std::memset(space.states + space.offsetOf(data), static_cast<int>(state), bytes);
}

void* allocate(std::size_t bytes) {
  reserveAddressSpace();
  if (bytes > largestAllowed || bytesInUse + bytes > kMostBytes) return nullptr;
  // The first fit, so that a program gets the same addresses whatever ran before it.
  Allocation fresh{kSharedBytes + kLeastGap, bytes};
  auto next = globalAllocations.begin();
  for (; next != globalAllocations.end() && fresh.nextStart() > next->start; ++next)
    fresh.start = next->nextStart();
  if (fresh.nextStart() > kShadowedBytes) return nullptr;
  globalAllocations.insert(next, fresh);
  bytesInUse += bytes;
  return renew(fresh);
}

void deallocate(void* data) {
  if (data == nullptr) return;
  static std::size_t highWater = 0;
  const auto found =
      std::ranges::lower_bound(globalAllocations, space.offsetOf(data), {}, &Allocation::start);
  setState(data, found->bytes, ByteState::offLimits);
  bytesInUse -= found->bytes;
  highWater = std::max(highWater, found->end());
  globalAllocations.erase(found);
  if (highWater > 4 * kLargeBytes && bytesInUse == 0) {
    releasePages();
    highWater = 0;
  }
}

void limitAllocations(std::size_t bytes) { largestAllowed = bytes; }

void layOutSharedMemory(std::size_t dynamicBytes) {
  for (const Allocation& old : sharedAllocations)
    setState(space.shadowed + old.start, old.bytes, ByteState::offLimits);
  sharedAllocations.assign(1, {kLeastGap, dynamicBytes});
}

void resetSharedMemory() {
  for (const Allocation& allocation : sharedAllocations) renew(allocation);
}

void* dynamicShared() noexcept { return space.shadowed + sharedAllocations.front().start; }

void* staticShared(SharedVariable& variable, std::size_t bytes) noexcept {
  if (variable.launch == device.launches) return variable.data;
  const Allocation fresh{sharedAllocations.back().nextStart(), bytes};
  if (fresh.nextStart() > kSharedBytes)
    fail(Fault::Kind::unsupported, "the emulator lacks room for so many shared variables");
  sharedAllocations.push_back(fresh);
  variable = {device.launches, renew(fresh)};
  return variable.data;
}

std::string describePlace(const void* address) {
  const std::size_t offset = space.offsetOf(address);
  if (offset >= kShadowedBytes) return "outside the device's memory";
  const bool isShared = offset < kSharedBytes;
  const auto distanceTo = [&](const Allocation& allocation) {
    if (offset < allocation.start) return allocation.start - offset;
    return offset < allocation.end() ? 0 : offset - allocation.end();
  };
  const auto& allocations = isShared ? sharedAllocations : globalAllocations;
  const auto nearest = std::ranges::min_element(allocations, {}, distanceTo);
  if (nearest == allocations.end() || distanceTo(*nearest) >= kLeastGap)
    return "in memory that is not allocated";
  const std::string owner = (isShared ? "a shared array of " : "an allocation of ") +
                            std::to_string(nearest->bytes) + " bytes";
  const std::string distance = std::to_string(distanceTo(*nearest));
  if (offset < nearest->start) return distance + " bytes before " + owner;
  if (offset >= nearest->end()) return distance + " bytes past the end of " + owner;
  return "between the elements of a tensor, in " + owner;
}

}  // namespace opdrift::emulator
