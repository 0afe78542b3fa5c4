#pragma once

#include "core/graph/graph.h"

namespace opdrift {

// Checks a generic call against its schema. Whether the operator accepts it, only a run can tell.
Graph::Value checkGenericCall(const Node& node, Operands operands);

bool isWritten(const Node& node, const GenericOperator& op, const Overload& overload,
               std::size_t operand);
bool hasWrapper(const Node& node, Wrapper wrapper);
// The positions of the operands that a derivative or a batch is over: those marked `grad`, or else
// the first.
std::vector<std::size_t> variedOperands(const Graph& graph, ValueId id);

}  // namespace opdrift
