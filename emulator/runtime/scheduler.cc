// Blocks run one after another. Within one, a warp runs until all of its lanes have ended or are at
// the barrier. A thread that never waits borrows the stack of the one before it.

#include "emulator/runtime/scheduler.h"

#include <array>
#include <bit>
#include <cfenv>
#include <chrono>
#include <utility>

#include "emulator/runtime/access.h"
#include "emulator/runtime/device.h"
#include "emulator/runtime/memory.h"
#include "emulator/runtime/store_buffer.h"

#pragma GCC visibility push(hidden)
// Kernels know these as constants, under the names that the assembly gives their members.
uint3 threadIdx, blockIdx, blockDim, gridDim;
unsigned opdriftLane;

// Leaves the running stack in *from, and goes on from `to`. swapcontext would make a system call.
extern "C" void opdriftSwitchStack(void** from, void* to);
#pragma GCC visibility pop
__asm__(R"(
  .irp name, threadIdx, blockIdx, blockDim, gridDim
  .globl opdrift_\name\()_x, opdrift_\name\()_y, opdrift_\name\()_z
  .set opdrift_\name\()_x, \name
  .set opdrift_\name\()_y, \name + 4
  .set opdrift_\name\()_z, \name + 8
  .endr

  .pushsection .text
  .p2align 4
opdriftSwitchStack:
  .irp r, rbx, rbp, r12, r13, r14, r15
  push %\r
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp r, r15, r14, r13, r12, rbp, rbx
  pop %\r
  .endr
  ret
  .popsection
)");

namespace opdrift::emulator {
namespace {

using Clock = std::chrono::steady_clock;
using Lanes = std::uint32_t;

constexpr int kMostThreads = 1024;
constexpr int kSavedRegisters = 6;
constexpr int kNoThread = -1;
constexpr unsigned kBallot = warpSize;  // In place of a source lane.
// A GPU would run these threads side by side, so their sum is no sign of a hang.
constexpr std::chrono::seconds kLongestLaunch(3);
constexpr unsigned kThreadsBetweenClockReadings = 512;

struct Thread {
  void* stackPointer;
  uint3 index;
  // Of the shuffle or ballot that it waits at.
  Lanes mask;
  unsigned source;
  std::uint64_t offered;
  std::uint64_t received;
};

// A lane that has not ended is running, or in one of the last four sets.
struct Warp {
  Lanes live;
  Lanes unstarted;
  Lanes ready;
  Lanes preempted;
  Lanes atShuffle;
  Lanes atBarrier;
};

class Grid {
 public:
  void run(const LaunchShape& shape, void (*body)(void*), void* arguments) {
    body_ = body;
    arguments_ = arguments;
    layOut(shape);
    for (freeStacks_ = 0; freeStacks_ < kMostThreads && freeStacks_ < threadCount_; ++freeStacks_)
      stacks_[freeStacks_] = std::min(threadCount_, kMostThreads) - 1 - freeStacks_;
    deadline_ = Clock::now() + kLongestLaunch;
    blocksStarted_ = 0;
    startBlock();
    switchTo(pick(), &host_);
  }

  [[noreturn]] void leave() const {
    void* unused = nullptr;
    opdriftSwitchStack(&unused, host_);
    __builtin_unreachable();
  }

  // Parks the running thread in one of its warp's sets, and returns when it is its turn again.
  void wait(Lanes Warp::* set) {
    const int self = running_;
    warps_[self / warpSize].*set |= Lanes{1} << (self % warpSize);
    const int next = pick();
    if (next != self) switchTo(next, &threads_[self].stackPointer);
  }

  std::uint64_t exchange(Lanes mask, std::uint64_t offered, unsigned source) {
    Thread& self = threads_[running_];
    self.mask = mask | Lanes{1} << opdriftLane;
    self.offered = offered;
    self.source = source;
    wait(&Warp::atShuffle);
    return self.received;
  }

  uint2 waitAtBarrier(bool vote) {
    ++(vote ? votes_.x : votes_.y);
    wait(&Warp::atBarrier);
    return lastVotes_;
  }

 private:
  static void runThreads();

  void layOut(const LaunchShape& shape) {
    const dim3 block = shape.block;
    gridDim = {shape.grid.x, shape.grid.y, shape.grid.z};
    blockCount_ = std::uint64_t{shape.grid.x} * shape.grid.y * shape.grid.z;
    if (block.x == blockDim.x && block.y == blockDim.y && block.z == blockDim.z) return;
    blockDim = {block.x, block.y, block.z};
    threadCount_ = 0;
    for (unsigned z = 0; z < block.z; ++z) {
      for (unsigned y = 0; y < block.y; ++y) {
        for (unsigned x = 0; x < block.x; ++x) threads_[threadCount_++].index = {x, y, z};
      }
    }
    warpCount_ = (threadCount_ + warpSize - 1) / warpSize;
  }

  static std::uint64_t inTurn(std::uint64_t turn, std::uint64_t count, bool reversed) {
    const std::uint64_t rotated = (turn + device.schedule.rotation) % count;
    return reversed ? count - 1 - rotated : rotated;
  }

  void startBlock() {
    const std::uint64_t block =
        inTurn(blocksStarted_++, blockCount_, device.schedule.reversesBlocks);
    const uint3 sizes = gridDim;
    blockIdx = {static_cast<unsigned>(block % sizes.x),
                static_cast<unsigned>(block / sizes.x % sizes.y),
                static_cast<unsigned>(block / sizes.x / sizes.y)};
    resetSharedMemory();
    for (int w = 0; w < warpCount_; ++w) {
      const Lanes all = ~Lanes{0} >> std::max(0, (w + 1) * warpSize - threadCount_);
      warps_[w] = {.live = all, .unstarted = all, .ready = all};
    }
    votes_ = {};
    device.epochs.block = device.epochs.now + 2;
    startEpoch();
  }

  void startEpoch() {
    device.epochs.barrier = device.epochs.now + 2;
    idleWarps_ = 0;
    enterWarp(static_cast<int>(inTurn(0, warpCount_, device.schedule.reversesWarps)));
  }

  void enterWarp(int warp) {
    warp_ = warp;
    device.epochs.warp = device.epochs.warpSync = device.epochs.now + 2;
  }

  void enterNextWarp() {
    const int next = warp_ + (device.schedule.reversesWarps ? -1 : 1);
    enterWarp(next < 0 ? warpCount_ - 1 : (next == warpCount_ ? 0 : next));
  }

  // Threads that have ended do not hold a barrier up.
  bool openBarrier() {
    Lanes any = 0;
    for (int w = 0; w < warpCount_; ++w)
      any |= warps_[w].ready = std::exchange(warps_[w].atBarrier, 0);
    lastVotes_ = std::exchange(votes_, {});
    if (any != 0) startEpoch();
    return any != 0;
  }

  // The lanes that wait with the same mask. A group that is whole goes first. If none is, the rest
  // of its mask is at the barrier or has another mask, and a GPU's behaviour is undefined.
  Lanes nextGroup(const Warp& warp, const Thread* lanes) const {
    Lanes first = 0;
    for (Lanes rest = warp.atShuffle; rest != 0;) {
      const Lanes mask = lanes[std::countr_zero(rest)].mask;
      Lanes group = 0;
      for (Lanes each = rest; each != 0; each &= each - 1)
        group |= lanes[std::countr_zero(each)].mask == mask ? each & -each : 0;
      if ((mask & warp.live) == group) return group;
      first = first != 0 ? first : group;
      rest &= ~group;
    }
    return first;
  }

  void finishShuffle(Warp& warp) {
    Thread* lanes = &threads_[warp_ * warpSize];
    const Lanes group = nextGroup(warp, lanes);
    const std::uint64_t absent = 0x0101010101010101U * device.settings.fill;
    Lanes votes = 0;
    Lanes voters = 0;
    for (Lanes each = group; each != 0; each &= each - 1) {
      Thread& lane = lanes[std::countr_zero(each)];
      if (lane.source != kBallot) {
        lane.received = (group >> lane.source & 1) != 0 ? lanes[lane.source].offered : absent;
      } else {
        voters |= each & -each;
        votes |= lane.offered != 0 ? each & -each : 0;
      }
    }
    for (; voters != 0; voters &= voters - 1) lanes[std::countr_zero(voters)].received = votes;
    warp.atShuffle &= ~group;
    warp.ready = group;
    device.epochs.warpSync = device.epochs.now + 2;
  }

  // Makes some lane of warp_ ready. False at the end of the grid.
  __attribute__((noinline)) bool findWork() {
    for (Warp* warp = &warps_[warp_]; warp->ready == 0; warp = &warps_[warp_]) {
      if (warp->preempted != 0) {
        warp->ready = std::exchange(warp->preempted, 0);
        idleWarps_ = 0;
        enterNextWarp();
      } else if (warp->atShuffle != 0) {
        finishShuffle(*warp);
      } else if (++idleWarps_ < warpCount_) {
        enterNextWarp();
      } else if (!openBarrier()) {
        if (device.schedule.interleaves) holdBackStores();
        if (blocksStarted_ == blockCount_) return false;
        startBlock();
      }
    }
    return true;
  }

  int pick() {
    if (warps_[warp_].ready == 0 && !findWork()) return kNoThread;
    Lanes& ready = warps_[warp_].ready;
    const int lane =
        device.schedule.reversesLanes ? std::bit_width(ready) - 1 : std::countr_zero(ready);
    ready &= ~(Lanes{1} << lane);
    running_ = warp_ * warpSize + lane;
    opdriftLane = lane;
    threadIdx = threads_[running_].index;
    device.epochs.now += 2;
    return running_;
  }

  // Whether this thread is yet to start, which from now on it is not.
  bool takeUnstarted(int thread) {
    Lanes& unstarted = warps_[thread / warpSize].unstarted;
    const Lanes lane = Lanes{1} << (thread % warpSize);
    return (std::exchange(unstarted, unstarted & ~lane) & lane) != 0;
  }

  void switchTo(int thread, void** from) {
    if (takeUnstarted(thread)) {
      newStack_ = stacks_[--freeStacks_];
      // As if runThreads had been called, and had at once switched away.
      auto** top = reinterpret_cast<void**>(space.stacks + (newStack_ + 1) * kStackBytes);
      top[-1] = nullptr;
      top[-2] = reinterpret_cast<void*>(runThreads);
      threads_[thread].stackPointer = top - 2 - kSavedRegisters;
    }
    opdriftSwitchStack(from, threads_[thread].stackPointer);
  }

  void watchTheClock() {
    if (++threadsEnded_ % kThreadsBetweenClockReadings == 0 && Clock::now() > deadline_)
      fail(Fault::Kind::unsupported, "a launch takes too long to emulate");
  }

  void (*body_)(void*) = nullptr;
  void* arguments_ = nullptr;
  void* host_ = nullptr;
  Clock::time_point deadline_;
  unsigned threadsEnded_ = 0;
  std::uint64_t blockCount_ = 0;
  std::uint64_t blocksStarted_ = 0;
  int threadCount_ = 0;
  int warpCount_ = 0;
  int warp_ = 0;
  int idleWarps_ = 0;  // How many in a row have had nothing left to do.
  int running_ = 0;
  int newStack_ = 0;
  int freeStacks_ = 0;
  uint2 votes_{};
  uint2 lastVotes_{};
  std::array<Warp, kMostThreads / warpSize> warps_{};
  std::array<Thread, kMostThreads> threads_{};
  std::array<std::uint16_t, kMostThreads> stacks_{};
};

constinit Grid grid;

void Grid::runThreads() {
  const int stack = grid.newStack_;
  int next = kNoThread;
  do {
    try {
      grid.body_(grid.arguments_);
    } catch (const std::exception& error) {
      // Leaving the stack has to wait until the handler has ended.
      device.isInKernel = false;
      fail(Fault::Kind::unsupported, std::string("host code threw in a kernel: ") + error.what());
    }
    if (!device.isInKernel) grid.leave();
    grid.warps_[grid.running_ / warpSize].live &= ~(Lanes{1} << opdriftLane);
    grid.watchTheClock();
    next = grid.pick();
    if (next == kNoThread) grid.leave();
  } while (grid.takeUnstarted(next));
  grid.stacks_[grid.freeStacks_++] = stack;
  void* unused = nullptr;
  grid.switchTo(next, &unused);
}

cudaError_t checkShape(const LaunchShape& shape) {
  const cudaDeviceProp& limits = device.properties;
  const auto fits = [](dim3 sizes, const int (&most)[3]) {
    const auto isWithin = [](unsigned size, unsigned limit) { return size > 0 && size <= limit; };
    return isWithin(sizes.x, most[0]) && isWithin(sizes.y, most[1]) && isWithin(sizes.z, most[2]);
  };
  if (!fits(shape.grid, limits.maxGridSize) || !fits(shape.block, limits.maxThreadsDim) ||
      shape.block.x * shape.block.y * shape.block.z > kMostThreads)
    return cudaErrorInvalidConfiguration;
  return shape.sharedBytes > limits.sharedMemPerBlock ? cudaErrorInvalidValue : cudaSuccess;
}

}  // namespace

void runGrid(const LaunchSite& site, const LaunchShape& shape, void (*thread)(void*),
             void* arguments, std::size_t argumentBytes) noexcept {
  if (currentFault()) return;
  device.schedule = device.observer != nullptr ? device.observer->onLaunch(site) : Schedule{};
  if (const cudaError_t error = checkShape(shape); error != cudaSuccess) {
    device.lastError = error;
    return;
  }
  reserveAddressSpace();
  ++device.launches;
  device.site = &site;
  device.arguments = {static_cast<const char*>(arguments), argumentBytes};
  device.epochs.launch = device.epochs.now + 2;
  layOutSharedMemory(shape.sharedBytes);
  const bool roundsOtherwise = device.schedule.rounding != FE_TONEAREST;
  if (roundsOtherwise) std::fesetround(device.schedule.rounding);
  device.isInKernel = true;
  grid.run(shape, thread, arguments);
  device.isInKernel = false;
  if (roundsOtherwise) std::fesetround(FE_TONEAREST);
  if (device.schedule.interleaves) releaseStores();
  checkPartialWord();
}

uint2 waitForBlock(bool vote) noexcept { return grid.waitAtBarrier(vote); }

std::uint64_t shuffleBits(unsigned mask, std::uint64_t bits, unsigned sourceLane) noexcept {
  return grid.exchange(mask, bits, sourceLane % warpSize);
}

unsigned ballot(unsigned mask, bool vote) noexcept {
  return grid.exchange(mask, vote ? 1 : 0, kBallot);
}

void preempt() { grid.wait(&Warp::preempted); }

void abandonGrid() { grid.leave(); }

std::string describeThread() {
  const auto describe = [](uint3 index) {
    return '(' + std::to_string(index.x) + ", " + std::to_string(index.y) + ", " +
           std::to_string(index.z) + ')';
  };
  return "thread " + describe(threadIdx) + " of block " + describe(blockIdx);
}

}  // namespace opdrift::emulator
