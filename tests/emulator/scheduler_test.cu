// Sound kernels give the same result, and no hazard, under every schedule.

#include <gtest/gtest.h>

#include <numeric>

#include "emulator/cuda/cuda.h"
#include "tests/emulator/test_device.h"

namespace opdrift::emulator {
namespace {

using Ints = std::vector<int>;

Ints upTo(int count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

__global__ void numberThreads(int* out) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const int i = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[i] += i;
}

TEST(Scheduler, EachThreadOfAThreeDimensionalGridRunsOnce) {
  for (const Schedule& schedule : everySchedule()) {
    TestDevice gpu(schedule);
    int* out = gpu.upload(Ints(12 * 105));
    numberThreads<<<dim3(2, 3, 2), dim3(7, 5, 3)>>>(out);
    EXPECT_EQ(gpu.download(out, 12 * 105), upTo(12 * 105));
    EXPECT_TRUE(gpu.isClean());
  }
}

__global__ void sumByTree(const int* in, int* out) {
  extern __shared__ int partial[];
  partial[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    // Threads that have ended do not hold up the rest.
    if (threadIdx.x >= half) return;
    partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  atomicAdd(out, partial[0]);
}

TEST(Scheduler, BarriersAndAtomicsOrderAReduction) {
  for (const Schedule& schedule : everySchedule()) {
    TestDevice gpu(schedule);
    int* out = gpu.upload({0});
    sumByTree<<<3, 1024, 1024 * sizeof(int)>>>(gpu.upload(upTo(3072)), out);
    EXPECT_EQ(gpu.download(out, 1)[0], 3071 * 3072 / 2);
    EXPECT_TRUE(gpu.isClean());
  }
}

__global__ void exchange(int* out) {
  const int lane = threadIdx.x % warpSize;
  out += 7 * threadIdx.x;
  out[0] = __shfl_sync(~0U, lane, 3, 8);
  out[1] = __shfl_up_sync(~0U, lane, 2, 16);
  out[2] = __shfl_down_sync(~0U, lane, 5);
  out[3] = __shfl_xor_sync(~0U, lane, 9);
  out[4] = __ballot_sync(~0U, lane < 3);
  // The odd lanes wait at the next vote in the meantime.
  if (lane % 2 == 0) out[5] = __shfl_xor_sync(0x55555555, lane, 2);
  if (lane % 2 == 1) out[5] = -1;
  out[6] = __popc(__ballot_sync(~0U, 1)) + __syncthreads_count(lane == 0);
}

TEST(Scheduler, ShufflesAndVotesFollowTheirWidthsAndMasks) {
  for (const Schedule& schedule : everySchedule()) {
    TestDevice gpu(schedule);
    int* out = gpu.unwritten(7 * 64);
    exchange<<<1, 64>>>(out);
    for (int thread = 0; thread < 64; ++thread) {
      const int lane = thread % 32;
      EXPECT_EQ(
          gpu.download(out + 7 * thread, 7),
          (Ints{lane / 8 * 8 + 3, lane % 16 < 2 ? lane : lane - 2, lane < 27 ? lane + 5 : lane,
                lane ^ 9, 7, lane % 2 == 0 ? lane ^ 2 : -1, 34}));
    }
    EXPECT_TRUE(gpu.isClean());
  }
}

__global__ void readAbsentLane(int* out) { out[threadIdx.x] = __shfl_down_sync(~0U, 7, 1); }

TEST(Scheduler, AnAbsentLaneGivesPoison) {
  TestDevice gpu;
  int* out = gpu.unwritten(2);
  readAbsentLane<<<1, 2>>>(out);
  EXPECT_EQ(gpu.download(out, 2), (Ints{7, -1}));
}

TEST(Scheduler, ALaunchPastTheLimitsIsRefused) {
  TestDevice gpu;
  int* out = gpu.upload({0});
  for (const auto& [grid, block] :
       {std::pair<dim3, dim3>{0, 1}, {1, 1025}, {1, {32, 33}}, {{1, 65536}, 1}, {1, {1, 1, 65}}}) {
    numberThreads<<<grid, block>>>(out);
    EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidConfiguration);
  }
  numberThreads<<<1, 1, (48 << 10) + 1>>>(out);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

template <class T>
__global__ void divide(const int* in, int* out) {
  out[0] = static_cast<T>(in[0]) / static_cast<T>(in[1]);
  out[1] = static_cast<T>(in[0]) % static_cast<T>(in[1]);
}

TEST(Scheduler, IntegerDivisionDoesNotTrap) {
  TestDevice gpu;
  int* out = gpu.unwritten(2);
  divide<int><<<1, 1>>>(gpu.upload({INT32_MIN, -1}), out);
  EXPECT_EQ(gpu.download(out, 2), (Ints{INT32_MIN, 0}));
  for (auto* kernel : {divide<std::uint8_t>, divide<std::uint16_t>, divide<int>, divide<long>}) {
    kernel<<<1, 1>>>(gpu.upload({9, 0}), out);
    EXPECT_EQ(gpu.download(out, 2), (Ints{9, 0}));
  }
}

}  // namespace
}  // namespace opdrift::emulator
