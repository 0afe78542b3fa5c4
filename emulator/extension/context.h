// What an extension asks of ATen/cuda and c10/cuda, for one device with one stream.
#pragma once

#include <c10/util/Exception.h>

#include "emulator/cuda/cuda.h"

namespace c10::cuda {

struct CUDAStream {
  static cudaStream_t stream() { return nullptr; }
  static void synchronize() {}
  operator cudaStream_t() const { return nullptr; }
};
inline CUDAStream getCurrentCUDAStream(int /*device*/ = -1) { return {}; }
inline CUDAStream getDefaultCUDAStream(int /*device*/ = -1) { return {}; }
inline int current_device() { return 0; }  // NOLINT(readability-identifier-naming)

struct CUDAGuard {
  template <class... Device>
  explicit CUDAGuard(const Device&... /*device*/) {}
};
using OptionalCUDAGuard = CUDAGuard;

}  // namespace c10::cuda

namespace at::cuda {
using namespace c10::cuda;
cudaDeviceProp* getCurrentDeviceProperties();
}  // namespace at::cuda

#define C10_CUDA_CHECK(call)                                                      \
  do {                                                                            \
    const cudaError_t error = (call);                                             \
    TORCH_CHECK(error == cudaSuccess, "CUDA error: ", cudaGetErrorString(error)); \
  } while (false)
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
