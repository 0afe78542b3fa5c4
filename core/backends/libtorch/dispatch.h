// Calls operators by name, so that their definitions need no LibTorch header.
#pragma once

#include <ATen/core/Tensor.h>

#include "core/ops/bound_op.h"

namespace opdrift::libtorch {

// The tensors that a call's arguments stand for.
struct Tensors {
  std::vector<at::Tensor> operands;
  at::Tensor cotangent;
  at::Tensor result;
  at::Tensor indices;
  at::Tensor out;  // If it is defined, the call goes to the overload that writes there.
};

inline constexpr std::string_view kNoSuchOperator = "this release has no operator ";

std::vector<at::Tensor> dispatch(const AtenCall& call, const Tensors& tensors);

}  // namespace opdrift::libtorch
