// Read before each of PyTorch's files. nvcc compiles a file twice, for the host and for the device.
// We compile it once, as for the device, so the headers that only suit the host are read first.
#pragma once

#include <bits/stdc++.h>

#include "emulator/cuda/cuda.h"
#include "emulator/cuda/thrust.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
// clang-format off
#define __CUDACC__ 1
#define __CUDA_ARCH__ 800
#include <c10/macros/Macros.h>
#undef __CUDA_ARCH__
#undef __CUDACC__
#include <c10/util/ApproximateClock.h>
#include <c10/util/Exception.h>
#include <c10/util/TypeIndex.h>
#include <c10/util/string_view.h>
#define __CUDA_ARCH__ 800
#define __CUDACC__ 1
#include <c10/util/Half.h>
// Complex numbers keep to the standard library, and not to Thrust.
#undef __CUDACC__
#include <c10/util/complex.h>
#define __CUDACC__ 1
// NOLINTEND(bugprone-reserved-identifier)

#include <c10/core/ScalarType.h>
#include <c10/util/Load.h>
#include <c10/util/TypeCast.h>
// A switch over every dtype, at each operand of each kernel, would be most of the build.
#pragma clang attribute push(__attribute__((noinline)), apply_to = function)
#include <c10/core/DynamicCast.h>
#pragma clang attribute pop
// clang-format on

#include <ATen/AccumulateType.h>
#include <ATen/Dispatch.h>
#include <ATen/TensorIterator.h>
#include <ATen/TensorUtils.h>
#include <ATen/core/Tensor.h>
#include <ATen/cuda/CUDAContext.h>
#include <ATen/native/DispatchStub.h>

namespace opdrift::emulator {

// Kernels are compiled only for the dtypes that a program can have.
constexpr bool isCompiled(at::ScalarType type) {
  return type <= at::kDouble || type == at::kBool || type == at::kBFloat16;
}

}  // namespace opdrift::emulator

#undef AT_PRIVATE_CASE_TYPE_USING_HINT
#define AT_PRIVATE_CASE_TYPE_USING_HINT(type, alias, ...)  \
  case type: {                                             \
    if constexpr (::opdrift::emulator::isCompiled(type)) { \
      using alias = c10::impl::ScalarTypeToCPPTypeT<type>; \
      return __VA_ARGS__();                                \
    } else {                                               \
      ::opdrift::emulator::unsupported("this dtype");      \
    }                                                      \
  }
#undef AT_DISPATCH_CASE_COMPLEX_TYPES
#define AT_DISPATCH_CASE_COMPLEX_TYPES(...)

// What a core build puts in place of a statement that only other operators need.
#define OPDRIFT_NOT_CORE(...) ::opdrift::emulator::unsupported("this kernel in a core build")
