// Gradients where the slope is a matter of convention: at a kink at zero, and at NaN.
#pragma once

#include <functional>

#include "core/ops/bound_op.h"

namespace opdrift {

// The gradient of one element under the slope on each side of the kink.
struct Sides {
  Bounded left;
  Bounded right;
};

// Rewrites `out` wherever `deciding` is zero or NaN. Any slope between the two sides is right, and
// at NaN so is NaN. But equal inputs must get equal slopes: the backend's choice is read off one
// element and then demanded of the rest.
void settleKinks(const Evaluation& node, const Values& deciding,
                 const std::function<Sides(Index)>& sidesAt, ExpectedTensor& out);

}  // namespace opdrift
