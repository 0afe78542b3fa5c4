// The names of the kernels that a program launches, from CUPTI.
#pragma once

#include <string>
#include <vector>

#include "core/backends/backend.h"

namespace opdrift::cuda {

struct Launch {
  ValueId node;
  bool isBackward;
  std::string kernel;  // Mangled.

  bool operator==(const Launch&) const = default;
};

// Returns why there will be no names, or nothing. `progress` must last as long as the process.
std::string startKernelLog(const Progress& progress, int runtimeVersion);
// Those since the last call, each once.
std::vector<Launch> takeLaunches();

std::string demangled(const std::string& kernel);

}  // namespace opdrift::cuda
