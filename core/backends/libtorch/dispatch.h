// Calls operators by name, so that their definitions need no LibTorch header.
#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "core/ops/call.h"

namespace opdrift::libtorch {

inline constexpr std::string_view kNoSuchOperator = "this release has no operator ";

// `tensors` holds what the call's references stand for. With an argument `out`, the call goes to
// the overload that writes there. Lists of results are joined, a number becomes a tensor, and any
// other result is undefined.
std::vector<at::Tensor> dispatch(const AtenCall& call, std::span<const at::Tensor> tensors);

}  // namespace opdrift::libtorch
