// The GPUs, the driver and the runtime, and whether they fit together.
#pragma once

#include <string>
#include <vector>

namespace opdrift::cuda {

struct Gpu {
  std::string name;
  std::string driver;
  int capability = 0;        // 90 for 9.0, or 0 if the driver is too old to say.
  bool isExclusive = false;  // At most one process may use it.
};

// Versions are as CUDA writes them, such as 13000, or 0 for what is missing.
struct Stack {
  std::vector<Gpu> gpus;
  int driverVersion = 0;  // The newest CUDA that the driver can run.
  int runtimeVersion = 0;
  std::string architectures;  // LibTorch's flags, such as "arch=compute_90,code=sm_90".

  // Labels and texts.
  std::vector<std::pair<std::string, std::string>> describe() const;
  // Each with what to do about it.
  std::vector<std::string> mismatches() const;
};

// Neither starts CUDA in this process.
std::vector<Gpu> listGpus();
int driverVersion();

}  // namespace opdrift::cuda
