// Structure-aware mutation. Every result is a valid program within the selection.
#pragma once

#include "core/generate/selection.h"

namespace opdrift {

Graph mutate(const Graph& graph, const Selection& selection, Dice& dice);

// Feeds a value from the start of `first` into the nodes of `second`.
Graph crossOver(const Graph& first, const Graph& second, const Selection& selection, Dice& dice);

// The program less one node, or with a plainer input.
Graph trimmed(const Graph& graph, const Selection& selection, Dice& dice);

}  // namespace opdrift
