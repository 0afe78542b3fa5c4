// Stand-ins for PyTorch's wrappers of CUB's scans and selections: plain loops, in order.
#pragma once

#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/cub.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include <ATen/cuda/cub_definitions.cuh>

#include "emulator/cuda/cub.h"

#define NO_ROCM(name) name
#define ROCM_HIPCUB(name) name

namespace at_cuda_detail {
namespace cub = ::cub;
}

namespace at::cuda::cub {

namespace detail {
template <class T>
struct cuda_type {
  using type = T;
};
}  // namespace detail

template <class Keys, class Input, class Output, class Combine>
void inclusive_scan_by_key(Keys keys, Input input, Output output, Combine combine, int64_t count) {
  opdrift::emulator::standIn("CUB", [=] {
    for (int64_t i = 0; i < count; ++i) {
      if (i > 0 && keys[i] == keys[i - 1]) {
        output[i] = combine(output[i - 1], input[i]);
      } else {
        output[i] = input[i];
      }
    }
  });
}

template <class Keys, class Input, class Output>
void inclusive_sum_by_key(Keys keys, Input input, Output output, int64_t count) {
  inclusive_scan_by_key(keys, input, output, std::plus<>(), count);
}

template <class Input, class Output, class Combine>
void inclusive_scan(Input input, Output output, Combine combine, int64_t count) {
  inclusive_scan_by_key(::cub::ConstantInputIterator(0), input, output, combine, count);
}

template <class Input, class Output, class Combine>
void inclusive_deterministic_scan(Input input, Output output, Combine combine, int64_t count) {
  inclusive_scan(input, output, combine, count);
}

template <class Input, class Output, class Combine, class T>
void exclusive_scan(Input input, Output output, Combine combine, T first, int64_t count) {
  opdrift::emulator::standIn("CUB", [=] {
    T total = first;
    for (int64_t i = 0; i < count; ++i) output[i] = std::exchange(total, combine(total, input[i]));
  });
}

template <class Keys, class Input, class Output, class Count>
void unique_by_key(Keys keys, Input input, Output output, Count* selected, int64_t count) {
  opdrift::emulator::standIn("CUB", [=] {
    Count kept = 0;
    for (int64_t i = 0; i < count; ++i) {
      if (i == 0 || keys[i] != keys[i - 1]) output[kept++] = input[i];
    }
    *selected = kept;
  });
}

template <class Input, class Output, class Count>
void unique(Input input, Output output, Count* selected, int64_t count) {
  unique_by_key(input, input, output, selected, count);
}

// Only nonzero_static launches this, and it needs the collective primitives.
template <int kThreads, int kItems, bool kCountsNonzero, class... Arguments>
void calc_block_sums(Arguments... /*arguments*/) {
  opdrift::emulator::unsupported("CUB's collective primitives");
}

}  // namespace at::cuda::cub
