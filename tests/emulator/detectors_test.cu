// Each detector fires on a planted fault, and not on the same kernel without it.

#include <gtest/gtest.h>

#include <set>

#include "emulator/cuda/cuda.h"
#include "tests/emulator/test_device.h"

namespace opdrift::emulator {
namespace {

using Ints = std::vector<int>;
constexpr auto kStray = Fault::Kind::strayAccess;
constexpr auto kRace = Hazard::Kind::race;

__global__ void copy(const int* from, int* to) { to[threadIdx.x] = from[threadIdx.x]; }

TEST(Detectors, AnAccessOutsideAnAllocationEndsTheRun) {
  const auto faultOf = [](int fromOffset, int toOffset) {
    TestDevice gpu;
    copy<<<1, 3>>>(gpu.upload({1, 2, 3}) + fromOffset, gpu.unwritten(3) + toOffset);
    EXPECT_EQ(cudaGetLastError() == cudaSuccess, gpu.isClean());
    return gpu.fault(kStray);
  };
  EXPECT_EQ(faultOf(0, 0), "");
  EXPECT_EQ(faultOf(1, 0),
            "thread (2, 0, 0) of block (0, 0, 0) read 4 bytes 0 bytes past the end of an "
            "allocation of 12 bytes");
  EXPECT_TRUE(faultOf(0, -2).ends_with("wrote 4 bytes 8 bytes before an allocation of 12 bytes"));
  EXPECT_TRUE(faultOf(1 << 20, 0).ends_with("in memory that is not allocated"));
  EXPECT_TRUE(faultOf(INT32_MIN, 0).ends_with("outside the device's memory"));
}

TEST(Detectors, HostAndDeviceMemoryAreApart) {
  {
    TestDevice gpu;
    const Ints host{1};
    copy<<<1, 1>>>(host.data(), gpu.unwritten(1));
    EXPECT_TRUE(gpu.fault(kStray).ends_with("outside the device's memory"));
  }
  {
    TestDevice gpu;
    *gpu.unwritten(1) = 1;
    EXPECT_TRUE(gpu.fault(kStray).starts_with("the host wrote"));
  }
  TestDevice gpu;
  cudaMemsetAsync(gpu.unwritten(1), 0, 5);
  EXPECT_TRUE(gpu.fault(kStray).starts_with("the host wrote 5 bytes"));
}

__global__ void writeShared(int fixedIndex, int dynamicIndex, int* out) {
  __shared__ int fixed[4], other[2];
  extern __shared__ int dynamic[];
  fixed[fixedIndex] = other[1] = dynamic[dynamicIndex] = 1;
  *out = fixed[fixedIndex] + dynamic[dynamicIndex];
}

TEST(Detectors, EachSharedArrayHasBounds) {
  const auto faultOf = [](int fixedIndex, int dynamicIndex) {
    TestDevice gpu;
    writeShared<<<1, 1, 8>>>(fixedIndex, dynamicIndex, gpu.unwritten(1));
    return gpu.fault(kStray);
  };
  EXPECT_EQ(faultOf(3, 1), "");
  EXPECT_TRUE(faultOf(4, 1).ends_with("past the end of a shared array of 16 bytes"));
  EXPECT_TRUE(faultOf(3, 2).ends_with("past the end of a shared array of 8 bytes"));
}

__global__ void setHalfWord(unsigned* word, bool swaps, int* out) {
  const unsigned old = *word;
  *out = swaps ? atomicCAS(word, old, old | 1) : old;
}

TEST(Detectors, OnlyAnAtomicMayTouchTheRestOfAWord) {
  for (const bool swaps : {true, false}) {
    TestDevice gpu;
    setHalfWord<<<1, 1>>>(static_cast<unsigned*>(gpu.bytes(2)), swaps, gpu.unwritten(1));
    EXPECT_EQ(gpu.fault(kStray).empty(), swaps);
  }
}

template <class T, int kCount>
struct alignas(sizeof(T) * kCount) aligned_vector {
  T val[kCount];
};

__global__ void copyVector(const int* from, int* to) {
  using Vector = aligned_vector<int, 4>;
  *reinterpret_cast<Vector*>(to) = *reinterpret_cast<const Vector*>(from);
}

TEST(Detectors, AVectorMustBeAligned) {
  for (const int offset : {0, 1, 2, 4}) {
    TestDevice gpu;
    copyVector<<<1, 1>>>(gpu.upload(Ints(8)) + offset, gpu.unwritten(4));
    EXPECT_EQ(gpu.fault(Fault::Kind::misalignedAccess).empty(), offset % 4 == 0);
  }
}

__global__ void assertPositive(int value) {
  if (value <= 0) __assert_fail("value > 0", __FILE__, __LINE__, __func__);
}

TEST(Detectors, AnAssertionEndsTheRunAndNotTheNext) {
  for (const int value : {0, 1}) {
    TestDevice gpu;
    assertPositive<<<2, 64>>>(value);
    EXPECT_EQ(gpu.fault(Fault::Kind::assertion).empty(), value > 0);
  }
}

__global__ void keepInShared(int* out) {
  __shared__ int kept;
  if (blockIdx.x == 0) kept = 5;
  out[blockIdx.x] = kept;
}

TEST(Detectors, UnwrittenMemoryIsNotedAndHoldsPoison) {
  TestDevice gpu;
  int* out = gpu.unwritten(2);
  keepInShared<<<1, 1>>>(out);
  EXPECT_TRUE(gpu.isClean());
  keepInShared<<<2, 1>>>(out);
  EXPECT_TRUE(gpu.saw(Hazard::Kind::unwrittenRead));
  EXPECT_EQ(gpu.download(out, 2), (Ints{5, -1}));
}

TEST(Detectors, ACopyOfUnwrittenMemoryIsUnwritten) {
  TestDevice gpu;
  int* from = gpu.upload({1});
  cudaMemcpyAsync(from, gpu.unwritten(1), 4, cudaMemcpyDeviceToDevice);
  copy<<<1, 1>>>(from, gpu.unwritten(1));
  EXPECT_TRUE(gpu.saw(Hazard::Kind::unwrittenRead));
}

struct Outcomes {
  std::set<Ints> results;
  int races = 0;
};

// Of the 16 schedules that do not interleave, all or none should see a race.
template <class Launch>
Outcomes underEverySchedule(int count, Launch launch) {
  Outcomes outcomes;
  for (const Schedule& schedule : everySchedule()) {
    TestDevice gpu(schedule);
    int* out = gpu.upload(Ints(count));
    launch(out);
    outcomes.results.insert(gpu.download(out, count));
    outcomes.races += gpu.saw(kRace) ? 1 : 0;
  }
  return outcomes;
}

__global__ void swapTwice(int distance, int skipped, int* out) {
  __shared__ int values[64];
  int value = threadIdx.x;
  for (int barrier = 0; barrier < 4; barrier += 2) {
    values[threadIdx.x] = value;
    if (barrier != skipped) __syncthreads();
    value = values[threadIdx.x ^ distance] + 100;
    if (barrier + 1 != skipped) __syncthreads();
  }
  out[threadIdx.x] = value;
}

TEST(Detectors, AMissingBarrierIsARaceThatChangesTheResult) {
  // Between lanes and between warps; before a read and before a write.
  for (const int distance : {1, 32}) {
    for (const int skipped : {-1, 0, 1}) {
      const Outcomes outcomes =
          underEverySchedule(64, [&](int* out) { swapTwice<<<1, 64>>>(distance, skipped, out); });
      EXPECT_EQ(outcomes.races, skipped < 0 ? 0 : 16);
      EXPECT_EQ(outcomes.results.size() > 1, skipped >= 0);
    }
  }
}

__global__ void count(bool isAtomic, int* out) {
  if (isAtomic) {
    atomicAdd(out, 1);
  } else {
    *out += 1;
  }
}

TEST(Detectors, AMissingAtomicLosesUpdatesWithinABlockAndBetweenBlocks) {
  for (const int blocks : {1, 40}) {
    const auto launch = [&](bool isAtomic) {
      return underEverySchedule(1,
                                [&](int* out) { count<<<blocks, 40 / blocks>>>(isAtomic, out); });
    };
    EXPECT_EQ(launch(true).results, (std::set<Ints>{{40}}));
    EXPECT_EQ(launch(true).races, 0);
    EXPECT_EQ(launch(false).results, (std::set<Ints>{{1}, {40}}));
    EXPECT_EQ(launch(false).races, 16);
  }
}

// out holds the total, a count of finished blocks, and their parts.
__global__ void lastBlockSums(bool fences, int* out) {
  out[2 + blockIdx.x] = 1;
  if (fences) __threadfence();
  if (atomicAdd(out + 1, 1) + 1U != gridDim.x) return;
  for (unsigned block = 0; block < gridDim.x; ++block) out[0] += out[2 + block];
}

TEST(Detectors, AMissingFenceHidesOtherBlocksStores) {
  for (const bool fences : {true, false}) {
    const Outcomes outcomes =
        underEverySchedule(5, [&](int* out) { lastBlockSums<<<3, 1>>>(fences, out); });
    EXPECT_EQ(outcomes.results.size(), fences ? 1U : 2U);
    EXPECT_TRUE(outcomes.results.contains({3, 3, 1, 1, 1}));
  }
}

__global__ void setFlag(int* out) { *out = 1; }

TEST(Detectors, AHarmlessRaceGivesOneResult) {
  const Outcomes outcomes = underEverySchedule(1, [](int* out) { setFlag<<<2, 64>>>(out); });
  EXPECT_EQ(outcomes.races, 16);
  EXPECT_EQ(outcomes.results, (std::set<Ints>{{1}}));
}

}  // namespace
}  // namespace opdrift::emulator
