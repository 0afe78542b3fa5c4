#pragma once

#include "core/graph/graph.h"
#include "core/ir/experiment.h"
#include "oracles/finding.h"

namespace opdrift {

// For an audit: makes every element wrong in the last node's result, or in its first operand's
// gradient. A finite float changes its sign and grows by one, and anything else becomes 1 or 0.
void corrupt(const Graph& graph, TensorRole part, Trace& trace);
// The same for every result of generic calls.
void corrupt(Observation& observation);

}  // namespace opdrift
