// Finds the operator of our own that a recorded ATen call stands for.
#pragma once

#include "core/graph/graph.h"

namespace opdrift::kernel {

struct RecordedArgument {
  std::string name;
  std::variant<std::monostate, TensorType, Literal> value;
  bool isDefault = false;
};

// A program of one node, with ordinary values, whose operands are the call's tensors in order.
// Nothing unless that node makes a call with just these arguments.
std::optional<Graph> lift(std::string_view name, const std::vector<RecordedArgument>& arguments);

}  // namespace opdrift::kernel
