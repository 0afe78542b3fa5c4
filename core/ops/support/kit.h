// What every operator's file needs.
#pragma once

#include "core/ops/attributes.h"
#include "core/ops/call_builder.h"
#include "core/ops/registry.h"

namespace opdrift {

inline double largestFinite(const Values& values) {
  double most = 0;
  for (const double value : values) most = std::max(most, finiteSize(value));
  return most;
}

}  // namespace opdrift
