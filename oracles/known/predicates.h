// The few properties of a node that take code to decide. Each is about a particular kernel's fault.
#pragma once

#include "core/ops/graph.h"

namespace opdrift {

struct NodePredicate {
  std::string_view name;
  bool (*appliesTo)(const Operator& op);
  bool (*holds)(const Graph& graph, ValueId node);
};

std::vector<NodePredicate> predicatesOf(const Operator& op);

// Given, or by default.
Literal attributeAt(const Graph& graph, ValueId node, std::string_view name);

}  // namespace opdrift
