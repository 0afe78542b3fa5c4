// Several programs side by side, as one program for a compiler.
#pragma once

#include <span>

#include "core/graph/graph.h"

namespace opdrift {

// Whether it has a call that no compiler is given.
bool needsEagerMode(const Graph& graph);
// Whether all that it does is in one run of its own nodes.
bool isBatchable(const Graph& graph);
// A compiler takes another path for a graph with a backward pass, and threads are the process's.
bool mayShareBatch(const Graph& one, const Graph& other);

// The programs share no value. Throws BadInput past the limits of one program.
Graph batchOf(std::span<const Graph> graphs);
// What a run of batchOf(graphs) computed for each.
std::vector<Trace> unbatch(const Trace& whole, std::span<const Graph> graphs);

}  // namespace opdrift
