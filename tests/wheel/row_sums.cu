// One sum of rows, and three ways to get it wrong.
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/extension.h>

#include "warp_sum.cuh"

enum Fault { kNone, kReadsPastTheRow, kLacksABarrier, kDropsTheTail };
constexpr int kThreads = 64;

template <class T>
__global__ void sumRows(const T* __restrict__ x, T* out, int n, int fault) {
  __shared__ float ofWarp[kThreads / 32];
  const int end = fault == kDropsTheTail && n > kThreads ? n / kThreads * kThreads : n;
  float sum = 0;
  for (int i = threadIdx.x; i < end + (fault == kReadsPastTheRow && n > 70); i += blockDim.x) {
    const float value = x[blockIdx.x * n + i];  // STRAY
    sum += i < n ? value : 0;
  }
  sum = warpSum(sum);
  if (threadIdx.x % 32 == 0) ofWarp[threadIdx.x / 32] = sum;
  if (fault != kLacksABarrier) __syncthreads();
  if (threadIdx.x == 0) out[blockIdx.x] = ofWarp[0] + ofWarp[1];
}

torch::Tensor rowSums(torch::Tensor x, int64_t fault) {
  TORCH_CHECK(x.is_cuda() && x.device().type() == torch::kCUDA, "x must be on the GPU");
  const at::cuda::OptionalCUDAGuard guard(x.device());
  x = x.contiguous();
  torch::Tensor out = torch::empty({x.size(0)}, x.options());
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "rowSums", [&] {
    sumRows<scalar_t><<<x.size(0), kThreads, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), x.size(1), fault);
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("row_sums", rowSums); }

TORCH_LIBRARY(opdrift_extension, library) {
  library.def("row_sums(Tensor x, int fault) -> Tensor");
}

TORCH_LIBRARY_IMPL(opdrift_extension, CUDA, library) { library.impl("row_sums", rowSums); }
