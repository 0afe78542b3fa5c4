// Tells "not supported" from a fault.
#pragma once

#include "core/backends/python/protocol.h"
#include "core/emit/script.h"

namespace opdrift::python {

// `output` is what the process has printed, which is where a command explains itself.
Failure failureOf(const PythonError& error, const Section& section, std::string_view output);

// Without colours and tracebacks. ClusterFuzz would take a traceback for our own crash.
std::string plainText(std::string_view text);

}  // namespace opdrift::python
