// Converts between host tensors and the bytes of LibTorch's. No kernel takes part, so a faulty one
// cannot spoil what another is given.
#pragma once

#include <ATen/core/Tensor.h>

#include "core/ir/trace.h"

namespace opdrift::libtorch {

// NaN in every float type. It fills new memory and the gaps between elements.
inline constexpr unsigned char kPoison = 0xff;
// A tiny number in every float type, so that adding to it changes it.
inline constexpr unsigned char kCanary = 0x85;

at::ScalarType scalarTypeOf(DType dtype);
bool hasKnownDType(const at::Tensor& tensor);
TensorType typeOf(const at::Tensor& tensor);
LayoutKind layoutOf(const at::Tensor& tensor);

// Writes the elements into a storage, and leaves the gaps as they are.
void writeElements(const HostTensor& host, const Placement& placement, void* storage);

// Reads `tensor` out of its storage, or out of a copy of that on the host.
SharedTensor readElements(const at::Tensor& tensor, const void* storage);

// Turns a flat tensor into one with this placement. Unlike as_strided, it leaves a plain tensor,
// which autograd does not track as a view.
at::Tensor arrange(at::Tensor flat, const Shape& shape, const Placement& placement);

// Of all the storage of a tensor on the CPU.
std::uint64_t checksumOf(const at::Tensor& tensor);

}  // namespace opdrift::libtorch
