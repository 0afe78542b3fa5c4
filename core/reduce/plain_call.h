#pragma once

#include "core/ir/trace.h"
#include "core/ops/graph.h"

namespace opdrift {

// One node by itself, on contiguous tensors that hold what it was given in this trace.
std::optional<Graph> contiguousCall(const Graph& graph, const Trace& trace, ValueId id);

}  // namespace opdrift
