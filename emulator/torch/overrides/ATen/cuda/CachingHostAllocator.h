// A copy has ended when its call returns, so pinned memory needs no events.
#pragma once

#include <c10/cuda/CUDAStream.h>

namespace at::cuda {

inline bool CachingHostAllocator_recordEvent(void* /*data*/, void* /*context*/,
                                             c10::cuda::CUDAStream /*stream*/) {
  return true;
}

}  // namespace at::cuda
