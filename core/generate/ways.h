// Draws how a node is called. It is the same for every operator.
#pragma once

#include "core/generate/selection.h"

namespace opdrift {

// Mostly leaves it plain. A valid node stays valid.
void drawWay(Dice& dice, const Graph& graph, const Repertoire& repertoire, Node& node);
// Now and then puts control flow round a call, or a query after it.
void drawSurroundings(Dice& dice, const Repertoire& repertoire, Way& way);

// Breaks a valid node's attributes or shapes, and marks it as invalid. If it returns an input, that
// is to take the place of the operand that has become -1.
std::optional<Input> spoil(Dice& dice, const Graph& graph, Node& node);

// If the node allows it, puts its rows across or past element 2^31 or 2^32.
void drawRowsBefore(Dice& dice, const Graph& graph, Node& node);

}  // namespace opdrift
