// Smaller programs that may hold a graph's fault, for a backend that cannot say which node has it.
#pragma once

#include "core/graph/graph.h"

namespace opdrift {

// Each node alone, on the values that the reference gives it, and then each node with its
// ancestors. For a wrong gradient, each node before a negation comes in between, as a compiler
// may leave a lone node's gradient to eager mode.
std::vector<Graph> partsOf(const Graph& graph, bool isOfGradient);

// The node's query, asked of a plain view of a tensor of the same type.
Graph leakProbeAlone(const Graph& graph, ValueId id);

}  // namespace opdrift
