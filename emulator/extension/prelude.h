// Read before each file of a user's extension. python/opdrift/extension builds those.
#pragma once

#include <bits/stdc++.h>

#include "emulator/cuda/cuda.h"
#include "emulator/extension/toolkit.h"

// NOLINTBEGIN(bugprone-reserved-identifier)
// clang-format off
// As nvcc's pass for the host sees them, these have the conversions and the traits that kernels use.
#define __CUDACC__ 1
#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>
#include <ATen/core/TensorAccessor.h>
#undef __CUDACC__
// clang-format on
// NOLINTEND(bugprone-reserved-identifier)

// What the user's own files are given in place of nvcc's two macros.
#define OPDRIFT_CUDACC 1
#define OPDRIFT_CUDA_ARCH 800

namespace opdrift::emulator {

// Throws unless the call came through opdrift.load, which puts its tensors into our memory.
void requireScope();

template <class Kernel>
Launch<Kernel> launchInScope(const LaunchSite& site, Kernel kernel, dim3 grid, dim3 block,
                             std::size_t sharedBytes = 0, cudaStream_t stream = nullptr) {
  requireScope();
  return launch(site, kernel, grid, block, sharedBytes, stream);
}

}  // namespace opdrift::emulator
