#pragma once

#include <algorithm>

#include "core/backends/info.h"
#include "core/ir/trace.h"

namespace opdrift {

// One backend's run of a program, as the oracles see it.
struct Run {
  BackendInfo backend;
  Trace trace;

  const std::string& name() const { return backend.name; }
};

using Runs = std::span<const Run>;

inline const Run& runNamed(Runs runs, std::string_view backend) {
  return *std::ranges::find(runs, backend, &Run::name);
}

}  // namespace opdrift
