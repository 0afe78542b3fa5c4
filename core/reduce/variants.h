// Ways to vary a program, for the reducer's passes and for learning a trigger.
#pragma once

#include "core/graph/graph.h"

namespace opdrift {

// The inputs and the cotangents, in the order of their statements.
std::vector<Input*> tensorsOf(Program& program);

// Drops unused inputs and fits the cotangents to their tensors. Nothing if it is still not valid.
std::optional<Graph> repaired(Program program);

// A generic call less one operand, or less one wrapper of an operand.
std::vector<Node> withPlainerBindings(const Node& node);

// The same values, written out, under a layout that expands nothing.
Input spelledOut(Input input);
// The same values as far as the new layout can hold them.
Input withLayout(Input input, const Layout& layout);
// Contiguous first, then each way to depart from it in one respect.
std::vector<Layout> simpleLayouts(int rank);

}  // namespace opdrift
