// The few properties of a node that take code to decide. Each is about a particular kernel's fault.
#pragma once

#include "core/graph/graph.h"

namespace opdrift {

struct NodePredicate {
  std::string_view name;
  bool (*appliesTo)(const OpDef& op);
  bool (*holds)(const Graph& graph, ValueId node);
  bool isOfGenericCall = false;
};

std::vector<NodePredicate> predicatesOf(const OpDef& op);

// What int_mm gives at this element if it makes its left factor unsigned, and sums each pair of
// products in 16 bits. oneDNN may start its last block at an odd position, which depends on the
// processor, so a position that gives the actual result is preferred.
double sumOfSaturatedPairs(const HostTensor& left, const HostTensor& right, Index element,
                           double actual);

// Given, or by default.
Literal attributeAt(const Graph& graph, ValueId node, std::string_view name);

}  // namespace opdrift
