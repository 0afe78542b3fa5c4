// Draws how a node is called. It is the same for every operator.
#pragma once

#include "core/generate/config.h"

namespace opdrift {

// Mostly leaves it plain. A valid node stays valid.
void drawCallOptions(Rng& rng, const Graph& graph, const BackendCapabilities& capabilities,
                     Node& node);
// Now and then puts control flow round a call, or a query after it.
void drawSurroundings(Rng& rng, const BackendCapabilities& capabilities, CallOptions& callOptions);

// Breaks a valid node's attributes or shapes, and marks it as invalid. If it returns an input, that
// is to take the place of the operand that has become -1.
std::optional<Input> makeInvalid(Rng& rng, const Graph& graph, Node& node);

// If the node allows it, puts its rows across or past element 2^31 or 2^32.
void drawLeadingZeroRows(Rng& rng, const Graph& graph, Node& node);

}  // namespace opdrift
