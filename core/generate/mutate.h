// Structure-aware mutation. Every result is a valid program within the selection.
#pragma once

#include "core/generate/config.h"

namespace opdrift {

// It takes no program with a generic call, whose operands are valid only as they were drawn.
Graph mutate(const Graph& graph, const GeneratorConfig& config, Rng& rng);

// The program less one node, or with a plainer input.
Graph trimmed(const Graph& graph, const GeneratorConfig& config, Rng& rng);

}  // namespace opdrift
