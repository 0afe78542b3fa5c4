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

// Each of these gives candidates, boldest first.
Values plainer(double number);
std::vector<Input> withPlainerLayouts(const Input& input);
std::vector<Input> withPlainerValues(const Input& input);
// Small sizes, the sizes just past a power of two, then steps that halve.
Shape smallerSizes(Index size);

// What stays of a tensor that is shortened: its recipe, or the values at one end.
enum class Keep : std::uint8_t { fill, head, tail };
void shorten(Input& input, Index axis, Index size, Keep keep);

}  // namespace opdrift
