// Stand-ins for the parts of CUB that PyTorch's kernels call directly.
#pragma once

#include "emulator/cuda/cuda.h"
#include "emulator/cuda/thrust.h"

#define CUB_VERSION 200301

namespace cub {

template <class T>
using CountingInputIterator = thrust::counting_iterator<T>;

template <class T>
struct ConstantInputIterator {
  T value;

  explicit ConstantInputIterator(T value) : value(value) {}
  T operator[](std::ptrdiff_t /*i*/) const { return value; }
};

template <class T, class Function, class Iterator>
struct TransformInputIterator {
  Iterator inner;
  Function function;

  TransformInputIterator(Iterator inner, Function function) : inner(inner), function(function) {}
  T operator[](std::ptrdiff_t i) const { return function(inner[i]); }
  void operator+=(std::ptrdiff_t count) { inner += count; }
};

struct Max {
  template <class T>
  T operator()(const T& a, const T& b) const {
    return a < b ? b : a;
  }
};

// A device algorithm is called twice: first with no scratch memory, to ask how much it needs.
template <class Work>
cudaError_t runOrMeasure(void* scratch, std::size_t& scratchBytes, Work work) {
  if (scratch == nullptr) {
    scratchBytes = 1;
  } else {
    opdrift::emulator::standIn("CUB", work);
  }
  return cudaSuccess;
}

struct DeviceReduce {
  template <class Input, class T>
  static cudaError_t Sum(void* scratch, std::size_t& scratchBytes, Input input, T* sum,
                         std::int64_t count, cudaStream_t /*stream*/ = nullptr) {
    return runOrMeasure(scratch, scratchBytes, [=] {
      T total = 0;
      for (std::int64_t i = 0; i < count; ++i) total += input[i];
      *sum = total;
    });
  }
};

struct DeviceSelect {
  template <class Input, class Flags, class Output, class Count>
  static cudaError_t Flagged(void* scratch, std::size_t& scratchBytes, Input input, Flags flags,
                             Output output, Count* selected, std::int64_t count,
                             cudaStream_t /*stream*/ = nullptr) {
    return runOrMeasure(scratch, scratchBytes, [=] {
      Count kept = 0;
      for (std::int64_t i = 0; i < count; ++i) {
        if (flags[i]) output[kept++] = input[i];
      }
      *selected = kept;
    });
  }
};

// No operator of ours reaches what follows, but files that they need mention it.
template <class T>
struct Traits;

// NOLINTNEXTLINE(performance-enum-size)
enum BlockLoadAlgorithm {
  BLOCK_LOAD_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE,
  BLOCK_SCAN_WARP_SCANS,
  BLOCK_STORE_TRANSPOSE,
  WARP_LOAD_TRANSPOSE,
  WARP_STORE_TRANSPOSE,
};

template <class T, int... kTuning>
struct AbsentCollective {
  struct TempStorage {};

  explicit AbsentCollective(TempStorage& /*storage*/) {
    opdrift::emulator::unsupported("CUB's collective primitives");
  }
  // The constructor does not return.
  // NOLINTBEGIN(modernize-avoid-variadic-functions)
  void Load(...) {}
  void InclusiveSum(...) {}
  void ExclusiveSum(...) {}
  void BlockedToStriped(...) {}
  // NOLINTEND(modernize-avoid-variadic-functions)
};

#define OPDRIFT_ABSENT(name)         \
  template <class T, int... kTuning> \
  using name = AbsentCollective<T, kTuning...>;
OPDRIFT_ABSENT(BlockExchange)
OPDRIFT_ABSENT(BlockLoad)
OPDRIFT_ABSENT(BlockScan)
OPDRIFT_ABSENT(BlockStore)
OPDRIFT_ABSENT(WarpLoad)
OPDRIFT_ABSENT(WarpStore)
#undef OPDRIFT_ABSENT
template <class Key, int kThreads, int kItems, class Value>
using BlockRadixSort = AbsentCollective<Key>;
template <class Key, int kItems, int kThreads, class Value>
using WarpMergeSort = AbsentCollective<Key>;

}  // namespace cub
