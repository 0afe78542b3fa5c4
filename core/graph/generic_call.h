#pragma once

#include "core/graph/graph.h"

namespace opdrift {

// Checks a generic call against its schema. Whether the operator accepts it, only a run can tell.
Graph::Value checkGenericCall(const Node& node, Operands operands);

bool isWritten(const Node& node, const GenericOperator& op, const Overload& overload,
               std::size_t operand);
bool hasWrapper(const Node& node, Wrapper wrapper);
bool hasTiledOperand(const Graph& graph);
// Whether a generic call in it has a kernel for CUDA alone.
bool needsCuda(const Graph& graph);

// A program's generic calls run together, after the rest of it, as one function.
struct GenericCalls {
  std::vector<ValueId> nodes;
  // The function's arguments: a lone call's operands, or what a sequence takes from outside.
  std::vector<ValueId> inputs;
  // The positions of those that a derivative or a batch is over: marked `grad`, or else the first.
  std::vector<std::size_t> varied;

  // In a sequence, views share their memory and in-place calls write to it, as they do in Python.
  bool isSequence() const { return nodes.size() > 1; }
  // Findings are attributed to it.
  ValueId last() const { return nodes.back(); }
};

GenericCalls genericCallsOf(const Graph& graph);
// For each call of a sequence.
void checkInSequence(const Node& node, const Overload& overload, Operands operands);

}  // namespace opdrift
