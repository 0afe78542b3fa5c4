// The predicates of predicates.h that are about generic calls.
#pragma once

#include "core/graph/graph.h"

namespace opdrift {

bool discardsSingularValue(const Graph& graph, ValueId node);
bool clampsNorm(const Graph& graph, ValueId node);

}  // namespace opdrift
