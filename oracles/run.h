#pragma once

#include "core/emit/target.h"
#include "core/ir/trace.h"

namespace opdrift {

// One backend's run of a program, as the oracles see it.
struct Run {
  std::string backend;
  bool cuda = false;
  Trace trace;
  const Target* target = nullptr;  // Null for the linked LibTorch.

  bool fuses() const { return target != nullptr && target->fuses(); }
};

using Runs = std::span<const Run>;

}  // namespace opdrift
