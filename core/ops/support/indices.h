// Operands that hold indices or classes.
#pragma once

#include "core/ops/support/kit.h"

namespace opdrift {

inline constexpr Index kDefaultIgnoreIndex = -100;

// Refuses an index outside 0 to count - 1, unless it is the ignored one.
void checkIndices(std::string_view name, const Operand& indices, Index count,
                  std::optional<Index> ignored = std::nullopt);

// The index of gather or scatter: along `axis` any length, and elsewhere no longer than the input.
OperandSpec drawScatterIndex(SampleContext& context, int axis);
void checkScatterIndex(Operands operands, int axis);

// Draws ignore_index, and asks for a target of classes.
OperandSpec drawClasses(Rng& rng, Shape shape, Index classes, Index& ignoreIndex);

// How often nll_loss rounds a partial sum of this many terms to a half type.
double nllRoundings(double terms, const TensorType& input, const Precision& precision);

}  // namespace opdrift
