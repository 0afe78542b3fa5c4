#include "fuzz/triage/environment.h"

#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include <filesystem>
#include <fstream>

#include "core/backends/cuda/emulator_library.h"
#include "core/backends/libtorch/libtorch.h"
#include "core/base/process.h"

namespace opdrift {

constexpr double kQuerySeconds = 20;

std::string processorName() {
  std::ifstream cpuInfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuInfo, line);) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return "unknown processor";
}

const cuda::Stack& cudaStack() {
  static const cuda::Stack stack = [] {
    cuda::Stack found{cuda::listGpus(), cuda::driverVersion(), libtorch::cudaRuntimeVersion()};
    const std::string configuration =
        found.gpus.empty() ? "" : askInChild(libtorch::cudaConfiguration);
    for (const std::string_view line : split(configuration, '\n')) {
      if (line.find("NVCC architecture flags") != std::string_view::npos)
        found.architectures = trim(line);
    }
    return found;
  }();
  return stack;
}

std::vector<std::pair<std::string, std::string>> describeEnvironment(
    const python::Installed* python) {
  utsname system{};
  uname(&system);
  std::vector<std::pair<std::string, std::string>> rows{
      {"PyTorch", strCat(libtorch::version(),
                         libtorch::builtWithCuda() ? ", built with CUDA" : ", built without CUDA")},
      {"OS", strCat(system.sysname, ' ', system.release, ' ', system.machine, ", glibc ",
                    gnu_get_libc_version())},
      {"CPU", strCat(processorName(), ", with kernels for ", libtorch::cpuCapability(),
                     ", on one thread")}};
  if (python != nullptr) {
    rows.back().second = processorName() + ", on one thread";
    rows.front() = {"Python", python->offers.python};
    rows.insert(rows.begin(), python->offers.versions.begin(), python->offers.versions.end());
  }
  // Another Python's runtime is not the linked one.
  const cuda::Stack stack =
      python != nullptr ? cuda::Stack{cudaStack().gpus, cudaStack().driverVersion} : cudaStack();
  for (auto& row : stack.describe()) rows.push_back(std::move(row));
  if (python == nullptr && cuda::loadedEmulator() != nullptr)
    rows.emplace_back("CUDA", "emulated on the CPU, as compute capability 8.0, with no cuDNN");
  rows.emplace_back("Found with", "opdrift " OPDRIFT_VERSION);
  return rows;
}

std::string adviceOnCuda() {
  const bool hasDriver = !cudaStack().gpus.empty();
  if (!hasDriver) {
    return strCat(libtorch::builtWithCuda()
                      ? "install NVIDIA's driver, so that 'nvidia-smi -L' lists a GPU"
                      : "on a machine with a GPU, './dev build' takes a CUDA build",
                  "; './dev fuzz --emulated-cuda' needs none");
  }
  return libtorch::builtWithCuda() ? "nvidia-smi sees a GPU: check CUDA_VISIBLE_DEVICES, and that "
                                     "the driver is new enough for this LibTorch"
                                   : "nvidia-smi sees a GPU: rebuild with './dev build --torch "
                                     "PATH' against a CUDA build";
}

bool overlooksGpu(const Sandbox& sandbox) {
  return sandbox.options().backends.empty() && sandbox.cudaDevices() == 0 &&
         !cudaStack().gpus.empty();
}

std::optional<std::string> matchingPython() {
  std::vector<std::string> candidates = pythonsBesideLibTorch();
  candidates.emplace_back("python3");
  for (const std::string& python : candidates) {
    const Outcome query = runCommand(
        {python, "-c", "from importlib.metadata import version; print(version('torch'))"},
        kQuerySeconds);
    if (query.succeeded() && releaseIn(trim(query.output)) == libtorch::version()) return python;
  }
  return std::nullopt;
}

}  // namespace opdrift
