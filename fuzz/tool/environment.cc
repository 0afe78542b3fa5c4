#include "fuzz/tool/environment.h"

#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include <filesystem>
#include <fstream>

#include "core/backends/torch/libtorch.h"
#include "fuzz/process.h"

namespace opdrift {

constexpr double kQuerySeconds = 20;

std::string processorName() {
  std::ifstream cpuInfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuInfo, line);) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return "unknown processor";
}

std::vector<std::string> gpuNames() {
  const Outcome query = runCommand(
      {"nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"}, kQuerySeconds);
  std::vector<std::string> names;
  if (!query.succeeded()) return names;
  for (const std::string_view line : split(trim(query.output), '\n'))
    names.push_back(printable(line));
  return names;
}

std::vector<std::pair<std::string, std::string>> describeEnvironment() {
  utsname system{};
  uname(&system);
  std::vector<std::pair<std::string, std::string>> rows{
      {"PyTorch", cat(libtorch::version(),
                      libtorch::builtWithCuda() ? ", built with CUDA" : ", built without CUDA")},
      {"OS", cat(system.sysname, ' ', system.release, ' ', system.machine, ", glibc ",
                 gnu_get_libc_version())},
      {"CPU",
       cat(processorName(), ", with kernels for ", libtorch::cpuCapability(), ", on one thread")}};
  for (const std::string& gpu : gpuNames()) rows.emplace_back("GPU and driver", gpu);
  rows.emplace_back("Found with", "opdrift " OPDRIFT_VERSION);
  return rows;
}

std::optional<std::string> matchingPython() {
  // LibTorch is a conda prefix, or PREFIX/lib/pythonX.Y/site-packages/torch.
  const std::filesystem::path folder = libtorch::folder();
  const std::vector<std::filesystem::path> candidates{folder / "bin/python",
                                                      folder / "../../../../bin/python", "python3"};
  for (const std::filesystem::path& candidate : candidates) {
    std::string python = candidate.lexically_normal().string();
    const Outcome query = runCommand(
        {python, "-c", "from importlib.metadata import version; print(version('torch'))"},
        kQuerySeconds);
    const std::string_view version = trim(query.output);
    // A build may add to the number, as in 2.1.0.post103 or 2.14.1+cpu.
    std::string_view release = version.substr(0, version.find_first_not_of("0123456789."));
    release.remove_suffix(release.ends_with('.') ? 1 : 0);
    if (query.succeeded() && release == libtorch::version()) return python;
  }
  return std::nullopt;
}

}  // namespace opdrift
