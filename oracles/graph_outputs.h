// The output, loss and gradient oracles for a backend that fuses nodes, and so shows only the ends
// of a graph. A finding is laid on the node at that end, until the graph has been narrowed.
#pragma once

#include "core/graph/graph.h"
#include "oracles/finding.h"
#include "oracles/run.h"
#include "oracles/statistics.h"

namespace opdrift {

// The first wrong tensor of the first wrong stage.
std::optional<Finding> judgeGraphOutputs(const Graph& graph, const Run& run, const Trace& start,
                                         bool strict, Statistics& statistics);

}  // namespace opdrift
