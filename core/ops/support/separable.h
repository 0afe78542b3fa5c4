// Linear maps that act on each of a tensor's last axes in turn: average pooling and interpolation.
#pragma once

#include "core/numerics/bounded.h"

namespace opdrift {

struct Tap {
  Index to;
  Index from;
  double weight = 1;
  double error = 0;  // How far a kernel's own weight may be off.
};

struct AxisMap {
  Index fromSize;
  Index toSize;
  std::vector<Tap> taps;
};

using AxisMaps = std::vector<AxisMap>;

void applyMaps(const AxisMaps& maps, const Values& values, const Precision& precision,
               ExpectedTensor& out);

// Carries a gradient back through the maps.
void applyTransposedMaps(const AxisMaps& maps, const Values& values, const Precision& precision,
                         Roundings roundings, ExpectedTensor& out);

}  // namespace opdrift
