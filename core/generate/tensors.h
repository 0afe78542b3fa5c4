// Draws the shapes, layouts and values of a program's inputs.
#pragma once

#include "core/ops/registry.h"

namespace opdrift {

// Set for a whole program. Most are tame, because the nodes after the first NaN test little.
enum class Temper : std::uint8_t { tame, extreme, nonFinite };

Temper drawTemper(Dice& dice);
Shape drawShape(Dice& dice, const Subject& subject, Index room);
// A batch of images or of token sequences, with about so many elements.
Shape drawModelShape(Dice& dice, const Subject& subject, Index elements);
Layout drawLayout(Dice& dice, const Shape& shape);

// New values under the tensor's present layout.
void drawValues(Dice& dice, Temper temper, Input& input, const Subject& domain = {});
void addPatch(Dice& dice, Temper temper, Input& input);

Input drawInput(Dice& dice, Temper temper, DType dtype, const Request& request);

}  // namespace opdrift
