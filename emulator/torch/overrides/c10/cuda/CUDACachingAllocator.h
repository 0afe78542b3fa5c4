// Nothing is cached: each tensor has an allocation of its exact size.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/cuda/CUDAGraphsC10Utils.h>
#include <c10/cuda/CUDAStream.h>

namespace c10::cuda {
using CaptureId_t = unsigned long long;
}

namespace c10::cuda::CUDACachingAllocator {

Allocator* get();

inline void recordStream(const DataPtr& /*data*/, CUDAStream /*stream*/) {}

inline cudaError_t memcpyAsync(void* to, int /*toDevice*/, const void* from, int /*fromDevice*/,
                               std::size_t bytes, cudaStream_t stream, bool /*isPeerToPeer*/) {
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}

}  // namespace c10::cuda::CUDACachingAllocator
