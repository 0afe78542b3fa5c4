#include "core/backends/libtorch/guard_allocator.h"

#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>

#include "core/backends/cuda/emulator_library.h"
#include "core/backends/libtorch/libtorch.h"
#include "core/backends/libtorch/transfer.h"

namespace opdrift::libtorch {
namespace {

// What LibTorch's own allocator promises, and kernels rely on.
constexpr std::size_t kAlignment = 64;
constexpr std::size_t kMaxPooledBytes = 1 << 22;
// Each block is two of the 65,530 mappings that a process may have, and a pool keeps them.
constexpr std::size_t kMostLimitedBlocks = 3000;

constexpr std::size_t kUsualLimit = std::size_t{1} << 40U;
std::size_t largestAllocation = kUsualLimit;
bool* limitWasHit = nullptr;
unsigned char poison = kPoison;

void setLimit(std::size_t bytes, bool* wasHit) {
  largestAllocation = bytes;
  limitWasHit = wasHit;
  if (emulator::Emulator* emulator = cuda::loadedEmulator()) emulator->limitAllocations(bytes);
}

struct Block {
  unsigned char* slot;
  std::size_t capacity;  // Up to the guard page.
  unsigned char* data;
  std::size_t size;

  // Not memcmp: its masked loads would touch the guard page, and each then costs hundreds of
  // cycles.
  bool isIntact() const {
    const unsigned char* before = data - kAlignment;
    const unsigned char* last = slot + capacity - kAlignment;
    const auto used = static_cast<unsigned char>(data + size - last);
    unsigned char changed = 0;
    for (unsigned char i = 0; i < kAlignment; ++i)
      changed |= (before[i] ^ kCanary) | ((last[i] ^ kCanary) & (i < used ? 0 : 0xff));
    return changed == 0;
  }
};

class Heap {
 public:
  void* allocate(std::size_t size) {
    const std::lock_guard lock(mutex_);
    const bool isTooMuch =
        size >= largestAllocation || (limitWasHit != nullptr && live_.size() >= kMostLimitedBlocks);
    if (isTooMuch && limitWasHit != nullptr) *limitWasHit = true;
    TORCH_CHECK(!isTooMuch, "can't allocate memory: you tried to allocate ", size, " bytes");
    const std::size_t padded = (size + kAlignment - 1) / kAlignment * kAlignment;
    const std::size_t capacity = std::bit_ceil(std::max(padded + kAlignment, page_));
    unsigned char* slot = takeSlot(capacity);
    unsigned char* data = slot + capacity - padded;
    std::memset(data - kAlignment, kCanary, kAlignment);
    std::memset(data + padded - kAlignment, kCanary, kAlignment);
    std::memset(data, poison, size);
    live_.push_back({slot, capacity, data, size});
    return data;
  }

  void release(void* data) {
    const std::lock_guard lock(mutex_);
    const auto found =
        std::find_if(live_.rbegin(), live_.rend(), [&](const Block& b) { return b.data == data; });
    const Block block = *found;
    check(block);
    *found = live_.back();
    live_.pop_back();
    if (block.capacity > kMaxPooledBytes) {
      munmap(block.slot, block.capacity + page_);
    } else {
      poolOf(block.capacity).push_back(block.slot);
    }
  }

  void checkAll() {
    const std::lock_guard lock(mutex_);
    for (const Block& block : live_) check(block);
  }

  void reportTo(Progress* progress) { progress_ = progress; }

 private:
  std::vector<unsigned char*>& poolOf(std::size_t capacity) {
    return pools_[std::countr_zero(capacity)];
  }

  unsigned char* takeSlot(std::size_t capacity) {
    if (std::vector<unsigned char*>& pool = poolOf(capacity); !pool.empty()) {
      unsigned char* slot = pool.back();
      pool.pop_back();
      return slot;
    }
    void* memory =
        mmap(nullptr, capacity + page_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    TORCH_CHECK(memory != MAP_FAILED, "can't allocate memory: you tried to allocate ", capacity,
                " bytes");
    auto* slot = static_cast<unsigned char*>(memory);
    mprotect(slot + capacity, page_, PROT_NONE);
    // Most of a large tensor's cost is otherwise its page faults.
    if (capacity > kMaxPooledBytes) madvise(slot, capacity, MADV_HUGEPAGE);
    return slot;
  }

  void check(const Block& block) const {
    if (block.isIntact()) return;
    if (progress_ != nullptr) progress_->overran = true;
    // It dies at the guard page as a longer overrun would, so that ClusterFuzz groups the two.
    static_cast<volatile unsigned char*>(block.slot)[block.capacity] = 0;
    std::abort();
  }

  std::mutex mutex_;
  std::size_t page_ = sysconf(_SC_PAGESIZE);
  std::vector<Block> live_;
  std::array<std::vector<unsigned char*>, 64> pools_;
  Progress* progress_ = nullptr;
};

// Never destroyed: LibTorch's own statics free tensors at exit.
Heap& heap() {
  static auto* const instance = new Heap;
  return *instance;
}

void release(void* data) {
  if (data != nullptr) heap().release(data);
}

c10::DataPtr allocateGuarded(std::size_t size) {
  void* data = size > 0 ? heap().allocate(size) : nullptr;
  return {data, data, release, c10::Device(c10::kCPU)};
}

struct GuardAllocator final : c10::Allocator {
#if OPDRIFT_TORCH_RELEASE >= 203
  c10::DataPtr allocate(std::size_t size) override { return allocateGuarded(size); }
  void copy_data(void* to, const void* from, std::size_t size) const override {
    std::memcpy(to, from, size);
  }
#else
  c10::DataPtr allocate(std::size_t size) const override { return allocateGuarded(size); }
#endif
  c10::DeleterFnPtr raw_deleter() const override { return release; }
};

}  // namespace

void installGuardAllocator() {
  static auto* const allocator = new GuardAllocator;
  c10::SetCPUAllocator(allocator, /*priority=*/1);
}

AllocationLimit::AllocationLimit(bool& wasHit, std::size_t bytes) {
  wasHit = false;
  setLimit(bytes, &wasHit);
}

AllocationLimit::~AllocationLimit() { setLimit(kUsualLimit, nullptr); }

ZeroedMemory::ZeroedMemory(bool isOn) : usual_(poison) { poison = isOn ? 0 : poison; }
ZeroedMemory::~ZeroedMemory() { poison = usual_; }

void fillNewMemoryWith(unsigned char byte) { poison = byte; }
void checkCanaries() { heap().checkAll(); }
void reportOverrunsTo(Progress* progress) { heap().reportTo(progress); }

}  // namespace opdrift::libtorch
