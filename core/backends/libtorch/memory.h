// The tensors that one run allocates itself, between canaries, and the way back to the host.
#pragma once

#include <ATen/core/Tensor.h>

#include "core/backends/backend.h"

namespace opdrift::libtorch {

struct Upload {
  const HostTensor& values;
  const Layout& layout;
  at::Tensor* to;
};

struct Download {
  at::Tensor tensor;
  SharedTensor* to;
};

class Memory {
 public:
  virtual ~Memory() = default;
  virtual void upload(std::span<const Upload> uploads) = 0;
  // A flat tensor of poison, for a kernel to write into.
  virtual at::Tensor blank(DType dtype, Index elements) = 0;
  // Waits for the kernels so far, and throws their error. False if one has overwritten a canary.
  virtual bool download(std::span<const Download> downloads) = 0;
  // After an error: its cause, if this memory knows more than the error says.
  virtual std::optional<Failure> takeFault() { return std::nullopt; }
};

std::unique_ptr<Memory> hostMemory();
std::unique_ptr<Memory> deviceMemory(c10::Device device, SyncMode syncMode);

}  // namespace opdrift::libtorch
