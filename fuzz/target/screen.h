// A compilation costs as much as thousands of references, so a compiler is mostly given programs
// whose results can be judged.
#pragma once

#include "core/graph/graph.h"
#include "core/reference/propagated.h"

namespace opdrift {

Graph forwardPassOf(Program program);

// The program itself, or its forward pass alone if only that is comparable, or nothing.
std::optional<Graph> comparablePart(Graph graph, PropagatedBounds::Terms terms);

}  // namespace opdrift
