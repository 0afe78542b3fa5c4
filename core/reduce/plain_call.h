#pragma once

#include "core/graph/graph.h"
#include "core/ir/trace.h"

namespace opdrift {

// `given` keeps those that the program spells out.
enum class Layouts : std::uint8_t { contiguous, given };

// One node by itself, on tensors that hold what it was given in this trace.
std::optional<Graph> callAlone(const Graph& graph, const Trace& trace, ValueId id, Layouts layouts);

}  // namespace opdrift
