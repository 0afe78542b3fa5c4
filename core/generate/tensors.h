// Draws the shapes, layouts and values of a program's inputs.
#pragma once

#include "core/ops/registry.h"

namespace opdrift {

// Set for a whole program. Most are tame, because the nodes after the first NaN test little.
enum class ValueProfile : std::uint8_t { ordinary, extreme, nonFinite };

ValueProfile drawValueProfile(Rng& rng);
Shape drawShape(Rng& rng, const InputConstraint& self, Index elementBudget);
// A batch of images or of token sequences, with about so many elements.
Shape drawModelShape(Rng& rng, const InputConstraint& self, Index elements);
Layout drawLayout(Rng& rng, const Shape& shape);

// New values under the tensor's present layout.
void drawValues(Rng& rng, ValueProfile profile, Input& input, const InputConstraint& domain = {});
void addPatch(Rng& rng, ValueProfile profile, Input& input);

Input drawInput(Rng& rng, ValueProfile profile, DType dtype, const OperandSpec& spec);

}  // namespace opdrift
