// Catches memory errors inside a prebuilt library, where AddressSanitizer cannot see. Each CPU
// tensor ends just before a page that cannot be touched, has canaries on both sides, and starts
// out as NaN.
#pragma once

#include "core/backends/backend.h"

namespace opdrift::libtorch {

void installGuardAllocator();

// Aborts if a canary of any live tensor has been overwritten. Freeing a tensor checks it too.
// Within surviveOverruns() it returns false instead.
bool checkCanaries();
// While it lives, a huge tensor, or one of thousands, is refused as if memory had run out.
struct AllocationLimit {
  // `wasHit` says from now on whether the CPU has refused one.
  explicit AllocationLimit(bool& wasHit, std::size_t bytes = 1 << 22);
  ~AllocationLimit();
  AllocationLimit(const AllocationLimit&) = delete;
  AllocationLimit& operator=(const AllocationLimit&) = delete;
};

// While it lives, and if it is on, new memory on the CPU holds zeros.
class ZeroedMemory {
 public:
  explicit ZeroedMemory(bool isOn);
  ~ZeroedMemory();
  ZeroedMemory(const ZeroedMemory&) = delete;
  ZeroedMemory& operator=(const ZeroedMemory&) = delete;

 private:
  unsigned char usual_;
};

// The progress to mark when a canary has been overwritten.
void reportOverrunsTo(Progress* progress);

}  // namespace opdrift::libtorch
