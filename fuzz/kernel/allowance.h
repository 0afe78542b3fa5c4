// Judges a tensor against a float64 reference that carries no bounds of its own. docs/own-kernel.md
// gives the reasons.
#pragma once

#include "oracles/chebyshev.h"

namespace opdrift::kernel {

struct Reference {
  std::span<const double> values;
  // How far rounding on the way may move each value: NaN where that is not known. Empty at first.
  std::span<const double> spread;
  DType dtype = DType::f32;      // Whose rounding is allowed.
  double operandScale = 0;       // The largest operand, in size.
  bool judgesNonFinite = false;  // An operand is not finite, so such a value is no accident.
};

struct Judgement {
  Comparison comparison;
  double bound = 0;  // At the worst element.
};

Judgement judge(const Reference& reference, std::span<const double> actual);

}  // namespace opdrift::kernel
