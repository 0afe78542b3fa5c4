#include "core/backends/cuda/stack.h"

#include <dlfcn.h>

#include <cmath>

#include "core/base/process.h"
#include "core/base/text.h"

namespace opdrift::cuda {
namespace {

constexpr double kQuerySeconds = 20;

std::string spelt(int version) { return strCat(version / 1000, '.', version % 1000 / 10); }
std::string speltCapability(int capability) {
  return strCat(capability / 10, '.', capability % 10);
}

// Machine code runs on later GPUs of its own major version, and PTX on any later one. Code with
// the suffix "a" runs only on its own.
bool canRun(std::string_view architectures, int capability) {
  for (const std::string_view flag : split(architectures, ';')) {
    const std::size_t code = flag.find("code=");
    if (code == std::string_view::npos) continue;
    const std::string number(flag.substr(flag.rfind('_') + 1));
    const int built = static_cast<int>(std::strtol(number.c_str(), nullptr, 10));
    const bool isPtx = flag.substr(code).starts_with("code=compute");
    if (flag.ends_with('a') ? built == capability
                            : built <= capability && (isPtx || built / 10 == capability / 10))
      return true;
  }
  return architectures.empty() || capability == 0;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> Stack::describe() const {
  std::vector<std::pair<std::string, std::string>> rows;
  rows.reserve(gpus.size());
  for (const Gpu& gpu : gpus) {
    rows.emplace_back("GPU",
                      strCat(gpu.name, ", compute capability ",
                             gpu.capability > 0 ? speltCapability(gpu.capability) : "unknown"));
  }
  if (!gpus.empty() || driverVersion > 0) {
    rows.emplace_back("Driver",
                      strCat(gpus.empty() ? "one with no GPU" : gpus[0].driver,
                             driverVersion > 0 ? ", for CUDA up to " + spelt(driverVersion) : ""));
  }
  if (runtimeVersion > 0) rows.emplace_back("CUDA runtime", spelt(runtimeVersion));
  for (std::string& mismatch : mismatches()) rows.emplace_back("Mismatch", std::move(mismatch));
  return rows;
}

std::vector<std::string> Stack::mismatches() const {
  std::vector<std::string> found;
  if (runtimeVersion == 0 || gpus.empty()) return found;
  if (driverVersion == 0) {
    found.emplace_back(
        "nvidia-smi sees a GPU, but libcuda.so.1 does not load: put the driver's libraries on the "
        "library path, and not the toolkit's stubs");
  } else if (driverVersion / 1000 < runtimeVersion / 1000) {
    found.push_back(strCat("the driver runs CUDA up to ", spelt(driverVersion),
                           ", and LibTorch needs ", runtimeVersion / 1000,
                           ".0 or later: update the driver, or take a torch ", "built for CUDA ",
                           driverVersion / 1000));
  } else if (driverVersion < runtimeVersion) {
    found.push_back(strCat("the driver is for CUDA ", spelt(driverVersion), " and the runtime is ",
                           spelt(runtimeVersion),
                           ": that works, except for kernels that are compiled at run time"));
  }
  for (const Gpu& gpu : gpus) {
    if (gpu.isExclusive)
      found.push_back(
          strCat("the ", gpu.name,
                 " is not in the default compute mode, and a campaign needs two "
                 "processes on it: run 'nvidia-smi -c DEFAULT' or MPS, or use fuzz_ops alone"));
    if (!canRun(architectures, gpu.capability))
      found.push_back(strCat("this LibTorch has no kernels for the compute capability ",
                             speltCapability(gpu.capability), " of the ", gpu.name,
                             ": take a torch that was built for it"));
  }
  return found;
}

std::vector<Gpu> listGpus() {
  std::vector<Gpu> gpus;
  // Older drivers refuse the compute capability.
  for (const std::string fields :
       {"name,driver_version,compute_cap,compute_mode", "name,driver_version"}) {
    const Outcome query =
        runCommand({"nvidia-smi", "--query-gpu=" + fields, "--format=csv,noheader"}, kQuerySeconds);
    if (!query.succeeded()) continue;
    for (const std::string_view line : split(trim(query.output), '\n')) {
      const std::vector<std::string_view> cells = split(line, ',');
      if (cells.size() < 2) continue;
      const double capability =
          cells.size() > 2 ? std::strtod(strCat(cells[2]).c_str(), nullptr) : 0;
      gpus.push_back(
          {printable(trim(cells[0])), printable(trim(cells[1])),
           static_cast<int>(std::lround(capability * 10)),
           cells.size() > 3 && trim(cells[3]) != "Default" && !trim(cells[3]).starts_with('[')});
    }
    break;
  }
  return gpus;
}

int driverVersion() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  // This call needs no cuInit.
  auto* ask = driver != nullptr
                  ? reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDriverGetVersion"))
                  : nullptr;
  int version = 0;
  return ask != nullptr && ask(&version) == 0 ? version : 0;
}

}  // namespace opdrift::cuda
