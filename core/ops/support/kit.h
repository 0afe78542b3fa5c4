// What every operator's file needs.
#pragma once

#include "core/ops/attributes.h"
#include "core/ops/registry.h"
#include "core/ops/support/python.h"

namespace opdrift {

using Names = std::span<const std::string>;

inline AtenCall::Argument tensor(int operand) { return AtenCall::Tensor{operand}; }

inline double largestFinite(const Values& values) {
  double most = 0;
  for (const double value : values) most = std::max(most, finiteSize(value));
  return most;
}

// None, where the node has no such operand.
inline AtenCall::Argument optionalTensor(int operand, int operands) {
  return operand < operands ? tensor(operand) : AtenCall::Argument{};
}

}  // namespace opdrift
