// Some operators are made of others, and a fault inside them is better attributed to the part that
// has it.
#pragma once

#include "core/graph/graph.h"

namespace opdrift {

// For each call that the node makes inside: the program up to the node, with that call as its last
// statement instead.
std::vector<Graph> innerPrograms(const Graph& graph, ValueId id);

}  // namespace opdrift
