// The backends that run in a Python process.
#pragma once

#include "core/backends/backend.h"
#include "core/backends/python/protocol.h"
#include "core/emit/target.h"

namespace opdrift::python {

// Throws BadInput, saying what to install, unless the target's Python has its framework.
Inspection inspect(const Target& target);

// Throws BadInput if the framework does not start.
std::unique_ptr<Backend> open(const Target& target, double hangSeconds);

}  // namespace opdrift::python
