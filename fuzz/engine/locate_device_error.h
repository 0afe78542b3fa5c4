// Finds the node behind an error that took the device with it. That needs a second run, node by
// node, and so a fresh process.
#pragma once

#include "fuzz/engine/options.h"

namespace opdrift {

struct FailureSite {
  ValueId node;
  Phase phase;
};

// Nothing if the error does not come again.
std::optional<FailureSite> locateInFreshProcess(std::string_view program, const Options& options);

// Runs the program on the GPU under compute-sanitizer. Throws BadInput if that cannot be done.
std::optional<Finding> sanitize(const Graph& graph, const Options& options);

// The whole life of that process, which is fuzz_ops with --place=FILE.
[[noreturn]] void printFailureSiteAndExit(const std::string& file, const Options& options);

}  // namespace opdrift
