#pragma once

#include "core/graph/graph.h"

namespace opdrift {

// The same nodes on other random values, so that a compiled program can be used again. Nothing if
// no value is random, or if the new ones do not suit an operator.
std::optional<Graph> reseeded(const Graph& graph, int round);

}  // namespace opdrift
