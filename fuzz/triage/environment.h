// What this machine offers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/backends/cuda/stack.h"
#include "fuzz/engine/sandbox.h"

namespace opdrift {

std::string processorName();
// It does not start CUDA in this process.
const cuda::Stack& cudaStack();
// Versions and hardware, for a report.
std::vector<std::pair<std::string, std::string>> describeEnvironment(
    const python::Installed* python);
// What to do if CUDA is not usable.
std::string adviceOnCuda();
// Whether the default backends leave out a GPU that is there.
bool overlooksGpu(const Sandbox& sandbox);
// A Python whose torch is the release that we are linked against.
std::optional<std::string> matchingPython();

}  // namespace opdrift
