#include "fuzz/tool/environment.h"

#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include <filesystem>
#include <fstream>

#include "core/backends/torch/libtorch.h"
#include "core/system/process.h"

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

std::vector<std::pair<std::string, std::string>> describeEnvironment(const PythonBackend* python) {
  utsname system{};
  uname(&system);
  std::vector<std::pair<std::string, std::string>> rows{
      {"PyTorch", cat(libtorch::version(),
                      libtorch::builtWithCuda() ? ", built with CUDA" : ", built without CUDA")},
      {"OS", cat(system.sysname, ' ', system.release, ' ', system.machine, ", glibc ",
                 gnu_get_libc_version())},
      {"CPU",
       cat(processorName(), ", with kernels for ", libtorch::cpuCapability(), ", on one thread")}};
  if (python != nullptr) {
    rows.back().second = processorName() + ", on one thread";
    rows.front() = {"Python", python->offers.python};
    rows.insert(rows.begin(), python->offers.versions.begin(), python->offers.versions.end());
  }
  // Another Python's runtime is not the linked one.
  const cuda::Stack stack =
      python != nullptr ? cuda::Stack{cudaStack().gpus, cudaStack().driverVersion} : cudaStack();
  for (auto& row : stack.describe()) rows.push_back(std::move(row));
  rows.emplace_back("Found with", "opdrift " OPDRIFT_VERSION);
  return rows;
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
