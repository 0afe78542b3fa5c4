#pragma once

#include "core/backends/libtorch/device.h"
#include "core/backends/libtorch/memory.h"

namespace opdrift::libtorch {

// Makes one generic call. `memory` is the device's for a call as written, and otherwise the host's.
bool runsOnDevice(const Graph& graph, const Experiment& experiment);

Observation observe(const Graph& graph, const Experiment& experiment, const Device& device,
                    Memory& memory);

}  // namespace opdrift::libtorch
