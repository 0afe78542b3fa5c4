#pragma once

#include "core/backends/libtorch/device.h"
#include "core/backends/libtorch/memory.h"

namespace opdrift::libtorch {

bool runsOnDevice(const Graph& graph, const Experiment& experiment);

// Makes one generic call. `memory` is the device's if it runs there, and otherwise the host's.
Observation observe(const Graph& graph, const Experiment& experiment, const Device& device,
                    Memory& memory);

}  // namespace opdrift::libtorch
