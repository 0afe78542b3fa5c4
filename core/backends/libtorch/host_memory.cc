// On the CPU the guard allocator supplies the canaries and the poison.

#include <ATen/EmptyTensor.h>

#include "core/backends/libtorch/guard_allocator.h"
#include "core/backends/libtorch/memory.h"
#include "core/backends/libtorch/transfer.h"

namespace opdrift::libtorch {
namespace {

struct HostMemory final : Memory {
  void upload(std::span<const Upload> uploads) override {
    for (const auto& [host, layout, to] : uploads) {
      const Placement placement = place(layout, host.type.shape);
      at::Tensor flat = blank(host.type.dtype, placement.storageElements);
      writeElements(host, placement, flat.data_ptr());
      *to = arrange(std::move(flat), host.type.shape, placement);
    }
  }

  at::Tensor blank(DType dtype, Index elements) override {
    return at::Tensor(at::detail::empty_cpu({elements}, scalarTypeOf(dtype)));
  }

  bool download(std::span<const Download> downloads) override {
    if (!checkCanaries()) return false;
    for (const auto& [tensor, to] : downloads) *to = readElements(tensor, tensor.storage().data());
    return true;
  }
};

}  // namespace

std::unique_ptr<Memory> hostMemory() { return std::make_unique<HostMemory>(); }

}  // namespace opdrift::libtorch
