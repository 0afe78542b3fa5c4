#include "core/backends/libtorch/guard_allocator.h"

#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <cstring>
#include <mutex>
#include <utility>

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

constexpr std::size_t kSurvivableBytes = 1 << 16;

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
  bool isGuardOpen = false;

  unsigned char* guardPage() const { return slot + capacity; }

  void mendCanaries() const {
    std::memset(data - kAlignment, kCanary, kAlignment);
    std::memset(data + size, kCanary, guardPage() - (data + size));
  }

  // Not memcmp: its masked loads would touch the guard page, and each then costs hundreds of
  // cycles.
  bool isIntact() const {
    const unsigned char* before = data - kAlignment;
    const unsigned char* last = guardPage() - kAlignment;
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
    check(*found);
    closeGuardPage(*found);
    const Block block = *found;
    *found = live_.back();
    live_.pop_back();
    if (block.capacity > kMaxPooledBytes) {
      munmap(block.slot, block.capacity + guardBytes_);
    } else {
      poolOf(block.capacity).push_back(block.slot);
    }
  }

  bool checkAll() {
    const std::lock_guard lock(mutex_);
    for (const Block& block : live_) check(block);
    return !survived_;
  }

  void reportTo(Progress* progress) { progress_ = progress; }

  void startSurviving(const Progress& progress) { survivor_ = &progress; }

  // Lets a kernel go on, if that address is in the guard page of a live block.
  bool openGuardPageAt(const unsigned char* address) {
    const std::lock_guard lock(mutex_);
    const auto block = std::ranges::find_if(live_, [&](const Block& each) {
      return address >= each.guardPage() && address < each.guardPage() + kSurvivableBytes;
    });
    if (block == live_.end() ||
        mprotect(block->guardPage(), kSurvivableBytes, PROT_READ | PROT_WRITE) != 0)
      return false;
    block->isGuardOpen = true;
    noteSurvived(true);
    return true;
  }

  std::optional<Overrun> stopSurviving() {
    const std::lock_guard lock(mutex_);
    for (Block& block : live_) {
      closeGuardPage(block);
      if (survived_) block.mendCanaries();
    }
    survivor_ = nullptr;
    return std::exchange(survived_, std::nullopt);
  }

 private:
  void noteSurvived(bool reachedGuardPage) {
    if (!survived_) survived_ = {survivor_->node, survivor_->phase, reachedGuardPage};
  }

  static void closeGuardPage(Block& block) {
    if (std::exchange(block.isGuardOpen, false))
      mprotect(block.guardPage(), kSurvivableBytes, PROT_NONE);
  }

  std::vector<unsigned char*>& poolOf(std::size_t capacity) {
    return pools_[std::countr_zero(capacity)];
  }

  unsigned char* takeSlot(std::size_t capacity) {
    if (std::vector<unsigned char*>& pool = poolOf(capacity); !pool.empty()) {
      unsigned char* slot = pool.back();
      pool.pop_back();
      return slot;
    }
    void* memory = mmap(nullptr, capacity + guardBytes_, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    TORCH_CHECK(memory != MAP_FAILED, "can't allocate memory: you tried to allocate ", capacity,
                " bytes");
    auto* slot = static_cast<unsigned char*>(memory);
    mprotect(slot + capacity, guardBytes_, PROT_NONE);
    // Most of a large tensor's cost is otherwise its page faults.
    if (capacity > kMaxPooledBytes) madvise(slot, capacity, MADV_HUGEPAGE);
    return slot;
  }

  void check(const Block& block) {
    if (block.isIntact()) return;
    if (survivor_ != nullptr) return noteSurvived(false);
    if (progress_ != nullptr) progress_->overran = true;
    // It dies at the guard page as a longer overrun would, so that ClusterFuzz groups the two.
    *static_cast<volatile unsigned char*>(block.guardPage()) = 0;
    std::abort();
  }

  std::mutex mutex_;
  std::size_t page_ = sysconf(_SC_PAGESIZE);
  // One more page stops a kernel for which the others have been opened.
  std::size_t guardBytes_ = kSurvivableBytes + page_;
  std::vector<Block> live_;
  std::array<std::vector<unsigned char*>, 64> pools_;
  Progress* progress_ = nullptr;
  const Progress* survivor_ = nullptr;  // Set while overruns are survived.
  std::optional<Overrun> survived_;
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

// A kernel that faults is not inside the allocator, so the lock is safe to take.
void onSegfault(int number, siginfo_t* info, void* /*context*/) {
  if (info->si_code == SEGV_ACCERR &&
      heap().openGuardPageAt(static_cast<unsigned char*>(info->si_addr)))
    return;
  std::signal(number, SIG_DFL);
  raise(number);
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
bool checkCanaries() { return heap().checkAll(); }
void reportOverrunsTo(Progress* progress) { heap().reportTo(progress); }

std::optional<Overrun> surviveOverruns(const Progress& progress,
                                       const std::function<void()>& body) {
  struct sigaction ours{};
  struct sigaction usual{};
  ours.sa_sigaction = onSegfault;
  ours.sa_flags = SA_SIGINFO;
  heap().startSurviving(progress);
  sigaction(SIGSEGV, &ours, &usual);
  body();
  sigaction(SIGSEGV, &usual, nullptr);
  return heap().stopSurviving();
}

}  // namespace opdrift::libtorch
