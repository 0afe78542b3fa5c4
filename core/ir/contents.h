// The values and the layout of a tensor that a program supplies.
#pragma once

#include <cmath>

#include "core/ir/layout.h"

namespace opdrift {

enum class FillKind : std::uint8_t { uniform, integers, wide, choice, constant, ramp, values };
inline constexpr std::array<std::string_view, 6> kFillNames{"uniform", "integers", "wide",
                                                            "choice",  "constant", "ramp"};

// A recipe for values. What each kind yields is part of the format: see docs/format.md.
struct Fill {
  FillKind kind = FillKind::constant;
  Values arguments{1};
  Index seed = 0;

  bool isRandom() const { return kind < FillKind::constant; }
};

// One element that overrides the fill.
struct Patch {
  Index position = 0;
  double value = 0;
};

struct Contents {
  Fill fill;
  std::vector<Patch> patches;
  Layout layout;
};

// What a script or a worker puts between the elements of a strided tensor.
inline double gapValue(DType dtype) { return isFloat(dtype) ? NAN : std::max(-1.0, lowest(dtype)); }

void checkContents(const Contents& contents, const TensorType& type);

// The distinct elements, in the row-major order of storedShape().
Values storedValues(const Contents& contents, const TensorType& type);
HostTensor materialize(const Contents& contents, const TensorType& type);

}  // namespace opdrift
