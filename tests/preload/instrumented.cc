// Stands in for a LibTorch that was built with -fsanitize=fuzzer-no-link: relu passes through here.

#include <ATen/core/Tensor.h>
#include <ATen/ops/relu_ops.h>
#include <torch/library.h>

namespace {

volatile int path = 0;

at::Tensor relu(c10::DispatchKeySet keys, const at::Tensor& x) {
  if (x.dim() == 1) path = 1;
  if (x.dim() == 3 && x.size(2) == 2) path = 2;
  if (x.numel() > 100 && !x.is_contiguous()) path = 3;
  return at::_ops::relu::redispatch(
      keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::BackendSelect),
      x);
}

TORCH_LIBRARY_IMPL(aten, BackendSelect, library) { library.impl("relu", relu); }

}  // namespace
