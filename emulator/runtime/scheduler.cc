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
// A GPU would run these threads side by side, so their sum is no sign of a hang.
constexpr std::chrono::seconds kLongestLaunch(3);
constexpr unsigned kWarpsBetweenClockReadings = 64;

struct Warp;

struct Thread {
  Thread* next;        // Of the lanes that are taking their turns.
  void* stackPointer;  // Null unless it waits.
  Warp* warp;
  Lanes bit;
  unsigned lane;
  uint3 index;
};

// A lane that has not ended is taking its turn, or is in one of the first four sets.
struct Warp {
  Lanes ready;
  Lanes preempted;
  Lanes atShuffle;
  Lanes atBarrier;
  Lanes live;
  Lanes linked;  // The lanes whose `next` is up to date.
  Lanes votes;
  std::array<Lanes, warpSize> masks;
  std::array<std::uint64_t, warpSize> offered;
};

// What the lanes that have just met take away. Each does so before any others meet.
struct Meeting {
  Lanes present;
  Lanes votes;
  std::array<std::uint64_t, warpSize> offered;
};

class Grid {
 public:
  void run(const LaunchShape& shape, void (*body)(void*), void* arguments) {
    body_ = body;
    arguments_ = arguments;
    layOut(shape);
    stacksUsed_ = freeStacks_ = 0;
    deadline_ = Clock::now() + kLongestLaunch;
    blocksStarted_ = 0;
    startBlock();
    switchTo(*nextTurn(), &host_);
  }

  [[noreturn]] void leave() const {
    void* unused = nullptr;
    opdriftSwitchStack(&unused, host_);
    __builtin_unreachable();
  }

  [[noreturn]] void abandon() {
    for (Thread& thread : threads_) thread.stackPointer = nullptr;
    leave();
  }

  // Parks the running thread in one of its warp's sets, and returns when it is its turn again.
  __attribute__((always_inline)) void wait(Lanes Warp::* set) {
    Thread& self = *running_;
    self.warp->*set |= self.bit;
    Thread& next = self.next != nullptr ? *self.next : *nextTurn();
    if (&next == &self) return enter(self);
    switchTo(next, &self.stackPointer);
  }

  __attribute__((always_inline)) const Meeting& meet(Lanes mask, std::uint64_t offered, bool vote) {
    const Thread& self = *running_;
    self.warp->masks[self.lane] = mask;
    self.warp->offered[self.lane] = offered;
    if (vote) self.warp->votes |= self.bit;
    wait(&Warp::atShuffle);
    return meeting_;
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
    for (Warp& warp : warps_) warp.linked = 0;
    if (block.x == blockDim.x && block.y == blockDim.y && block.z == blockDim.z) return;
    blockDim = {block.x, block.y, block.z};
    threadCount_ = 0;
    for (unsigned z = 0; z < block.z; ++z) {
      for (unsigned y = 0; y < block.y; ++y) {
        for (unsigned x = 0; x < block.x; ++x, ++threadCount_) {
          const unsigned lane = threadCount_ % warpSize;
          threads_[threadCount_] = {nullptr,          nullptr, &warps_[threadCount_ / warpSize],
                                    Lanes{1} << lane, lane,    {x, y, z}};
        }
      }
    }
    warpCount_ = (threadCount_ + warpSize - 1) / warpSize;
  }

  static std::uint64_t inTurn(std::uint64_t turn, std::uint64_t count, bool reversed) {
    return ((reversed ? count - 1 - turn : turn) + device.schedule.rotation) % count;
  }

  void startBlock() {
    const std::uint64_t block =
        inTurn(blocksStarted_++, blockCount_, device.schedule.reversesBlocks);
    blockIdx = {static_cast<unsigned>(block % gridDim.x),
                static_cast<unsigned>(block / gridDim.x % gridDim.y),
                static_cast<unsigned>(block / gridDim.x / gridDim.y)};
    resetSharedMemory();
    for (int w = 0; w < warpCount_; ++w) {
      Warp& warp = warps_[w];
      warp.live = warp.ready = ~Lanes{0} >> std::max(0, (w + 1) * warpSize - threadCount_);
      warp.preempted = warp.atShuffle = warp.atBarrier = warp.votes = 0;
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
  static Lanes nextGroup(const Warp& warp) {
    Lanes common = ~Lanes{0};
    for (const Lanes mask : warp.masks) common &= mask;
    if (common == ~Lanes{0}) return warp.atShuffle;
    Lanes first = 0;
    for (Lanes rest = warp.atShuffle; rest != 0;) {
      const Lanes mask = warp.masks[std::countr_zero(rest)];
      Lanes group = 0;
      for (int lane = 0; lane < warpSize; ++lane) group |= Lanes{warp.masks[lane] == mask} << lane;
      group &= rest;
      if ((mask & warp.live & ~group) == 0) return group;
      first = first != 0 ? first : group;
      rest &= ~group;
    }
    return first;
  }

  void holdMeeting(Warp& warp) {
    const Lanes group = warp.ready = nextGroup(warp);
    meeting_ = {group, warp.votes & group, warp.offered};
    warp.atShuffle &= ~group;
    warp.votes &= ~group;
    device.epochs.warpSync = device.epochs.now + 2;
  }

  // Gives each ready lane of the running warp a turn, and returns the first.
  Thread* linkReadyLanes(Warp& warp) {
    Thread* lanes = &threads_[warp_ * warpSize];
    const Lanes ready = std::exchange(warp.ready, 0);
    const bool reversed = device.schedule.reversesLanes;
    if (std::exchange(warp.linked, ready) != ready) {
      Thread* later = nullptr;
      for (int k = 0; k < warpSize; ++k) {
        Thread& lane = lanes[reversed ? k : warpSize - 1 - k];
        if ((ready >> (&lane - lanes) & 1) != 0) lane.next = std::exchange(later, &lane);
      }
    }
    return &lanes[reversed ? std::bit_width(ready) - 1 : std::countr_zero(ready)];
  }

  // After the last of a warp's turns. Null at the end of the grid.
  __attribute__((noinline)) Thread* nextTurn() {
    for (Warp* warp = &warps_[warp_];; warp = &warps_[warp_]) {
      if (warp->ready != 0) return linkReadyLanes(*warp);
      if (warp->preempted != 0) {
        warp->ready = std::exchange(warp->preempted, 0);
        idleWarps_ = 0;
        enterNextWarp();
      } else if (warp->atShuffle != 0) {
        holdMeeting(*warp);
      } else if (++idleWarps_ < warpCount_) {
        enterNextWarp();
      } else if (!openBarrier()) {
        if (device.schedule.interleaves) holdBackStores();
        if (blocksStarted_ == blockCount_) return nullptr;
        startBlock();
      }
    }
  }

  void enter(Thread& thread) {
    running_ = &thread;
    threadIdx = thread.index;
    opdriftLane = thread.lane;
    device.epochs.now += 2;
  }

  __attribute__((always_inline)) void switchTo(Thread& thread, void** from) {
    enter(thread);
    void* stackPointer = std::exchange(thread.stackPointer, nullptr);
    opdriftSwitchStack(from, stackPointer != nullptr ? stackPointer : freshStack());
  }

  // As if runThreads had been called, and had at once switched away.
  void* freshStack() {
    newStack_ = freeStacks_ > 0 ? stacks_[--freeStacks_] : stacksUsed_++;
    auto** top = reinterpret_cast<void**>(space.stacks + kStacksBytes - newStack_ * kStackBytes);
    top[-1] = nullptr;
    top[-2] = reinterpret_cast<void*>(runThreads);
    return static_cast<void*>(top - 2 - kSavedRegisters);
  }

  // Only as threads end, so that a kernel that never ends is still a hang.
  void watchTheClock() {
    if (++warpsEnded_ % kWarpsBetweenClockReadings == 0 && Clock::now() > deadline_)
      fail(Fault::Kind::unsupported, "a launch takes too long to emulate");
  }

  Thread* running_ = nullptr;
  void (*body_)(void*) = nullptr;
  void* arguments_ = nullptr;
  void* host_ = nullptr;
  Clock::time_point deadline_;
  unsigned warpsEnded_ = 0;
  std::uint64_t blockCount_ = 0;
  std::uint64_t blocksStarted_ = 0;
  int threadCount_ = 0;
  int warpCount_ = 0;
  int warp_ = 0;
  int idleWarps_ = 0;  // How many in a row have had nothing left to do.
  int newStack_ = 0;
  int stacksUsed_ = 0;
  int freeStacks_ = 0;
  uint2 votes_{};
  uint2 lastVotes_{};
  Meeting meeting_{};
  std::array<Warp, kMostThreads / warpSize> warps_{};
  std::array<Thread, kMostThreads> threads_{};
  std::array<std::uint16_t, kMostThreads> stacks_{};
};

constinit Grid grid;

void Grid::runThreads() {
  const int stack = grid.newStack_;
  Thread* thread = grid.running_;
  while (true) {
    try {
      grid.body_(grid.arguments_);
    } catch (const std::exception& error) {
      // Leaving the stack has to wait until the handler has ended.
      device.isInKernel = false;
      fail(Fault::Kind::unsupported, std::string("host code threw in a kernel: ") + error.what());
    }
    if (!device.isInKernel) grid.abandon();
    thread->warp->live &= ~thread->bit;
    if (thread->next == nullptr) grid.watchTheClock();
    thread = thread->next != nullptr ? thread->next : grid.nextTurn();
    if (thread == nullptr) grid.leave();
    if (thread->stackPointer != nullptr) break;
    grid.enter(*thread);
  }
  grid.stacks_[grid.freeStacks_++] = stack;
  void* unused = nullptr;
  grid.switchTo(*thread, &unused);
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
  const auto countOf = [](dim3 sizes) { return 1.0 * sizes.x * sizes.y * sizes.z; };
  if (countOf(shape.grid) * countOf(shape.block) > device.settings.mostThreads)
    return fail(Fault::Kind::overBudget, "a launch has too many threads");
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
  const Meeting& meeting = grid.meet(mask, bits, false);
  const bool isPresent = (meeting.present >> sourceLane % warpSize & 1) != 0;
  return isPresent ? meeting.offered[sourceLane % warpSize]
                   : 0x0101010101010101U * device.settings.fill;
}

unsigned ballot(unsigned mask, bool vote) noexcept { return grid.meet(mask, 0, vote).votes; }

void preempt() { grid.wait(&Warp::preempted); }

void abandonGrid() { grid.abandon(); }

std::string describeThread() {
  const auto describe = [](uint3 index) {
    return '(' + std::to_string(index.x) + ", " + std::to_string(index.y) + ", " +
           std::to_string(index.z) + ')';
  };
  return "thread " + describe(threadIdx) + " of block " + describe(blockIdx);
}

}  // namespace opdrift::emulator
