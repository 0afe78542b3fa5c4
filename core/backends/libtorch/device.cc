#include "core/backends/libtorch/device.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <ATen/ops/ones.h>
#include <c10/util/Exception.h>
#include <c10/util/Logging.h>
#include <dlfcn.h>
#include <glob.h>
#include <torch/cuda.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "core/backends/cuda/emulator_library.h"
#include "core/backends/libtorch/dispatch.h"
#include "core/backends/libtorch/libtorch.h"

namespace opdrift::libtorch {
namespace {

// LLVM's OpenMP notes each process in a file, which stays behind when we kill a sandbox. If it is
// still empty then, the next process to get that id dies of SIGBUS as OpenMP starts.
void removeOpenMpRegistration() {
  unlink(strCat("/dev/shm/__KMP_REGISTERED_LIB_", getpid(), '_', getuid()).c_str());
}

// The same on both sides of every comparison: full float32, and a fixed order of summation.
void configure() {
  // oneDNN and cuDNN would otherwise keep a kernel for every shape that they have seen.
  setenv("TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT", "64", 0);
  setenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "0", 0);
  // OpenMP's idle threads would spin for longer than a program takes.
  setenv("KMP_BLOCKTIME", "0", 0);
  // Each new sandbox would search the disk for a tool to attach.
  setenv("OMP_TOOL", "disabled", 0);
  removeOpenMpRegistration();
  at::set_num_threads(1);
  removeOpenMpRegistration();
  // Each refusal of an invalid call would walk the stack, for a trace that no report shows.
  c10::SetStackTraceFetcher(std::function<std::string()>([] { return std::string(); }));
  // Deprecation notices and hints would repeat for as long as the fuzzer runs.
  struct Silence : c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}
  };
  static auto* const silence = new Silence;
  c10::WarningUtils::set_warning_handler(silence);
}

// NVRTC opens this by name. In a wheel's layout only Python's `import torch` makes it findable.
void preloadNvrtcBuiltins() {
  glob_t found{};
  const std::string pattern = strCat(folder(), "/../nvidia/*/lib/libnvrtc-builtins.so.*");
  if (glob(pattern.c_str(), 0, nullptr, &found) != 0) return;
  for (const char* path : std::span(found.gl_pathv, found.gl_pathc))
    dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
  globfree(&found);
}

void startCuda(c10::Device device) {
  preloadNvrtcBuiltins();
  at::Context& context = at::globalContext();
  context.setAllowTF32CuBLAS(false);
  context.setAllowTF32CuDNN(false);
  context.setAllowFP16ReductionCuBLAS(false);
  context.setAllowBF16ReductionCuBLAS(false);
  try {
    // Starting takes seconds, which must not count as a hang of the first operator.
    at::ones({1}, at::device(device)).cpu();
  } catch (const c10::Error& error) {
    refuse(device.str(), " does not start: ", printable(error.what_without_backtrace()));
  }
}

c10::Device parseDevice(std::string_view name) {
  if (name == "cpu") return c10::kCPU;
  if (name == cuda::kEmulatedDevice) {
    cuda::loadEmulator();
    return {c10::kCUDA, 0};
  }
  int index = 0;
  if (const std::size_t colon = name.find(':'); colon != std::string_view::npos) {
    const std::string_view digits = name.substr(colon + 1);
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), index);
    if (error != std::errc{} || end != digits.end()) index = -1;
  }
  const int count = cudaDevices();
  if (count == 0) {
    refuse("the backend ", quote(name), " is not usable: ",
           builtWithCuda() ? "there is no GPU or no driver" : "this LibTorch has no CUDA",
           "; use --backends=cpu or --backends=cpu,cuda:emulated, or see 'opdrift doctor'");
  }
  require(index >= 0 && index < count, "there is no device ", quote(name),
          "; the devices are cuda:0 to cuda:", count - 1);
  return {c10::kCUDA, static_cast<c10::DeviceIndex>(index)};
}

bool mentions(std::string_view message, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) {
    return message.find(phrase) != std::string_view::npos;
  });
}

}  // namespace

std::string cpuCapability() { return at::get_cpu_capability(); }
bool builtWithCuda() { return at::Context::hasCUDART(); }

int cudaRuntimeVersion() {
  return builtWithCuda() ? static_cast<int>(at::detail::getCUDAHooks().versionCUDART()) : 0;
}

std::string cudaConfiguration() {
  return builtWithCuda() ? at::detail::getCUDAHooks().showConfig() : "";
}

int cudaDevices() {
  configure();
  return static_cast<int>(torch::cuda::device_count());
}

Device::Device(std::string_view name)
    : isEmulated_(name == cuda::kEmulatedDevice), handle_(parseDevice(name)) {
  configure();
  if (isRealGpu()) startCuda(handle_);
}

void Device::useThreads(Index count) const {
  const int wanted = handle_.is_cpu() ? static_cast<int>(count) : 1;
  if (at::get_num_threads() != wanted) at::set_num_threads(wanted);
}

void Device::seed(Index seed) const {
  at::Generator generator = at::globalContext().defaultGenerator(handle_);
  const std::lock_guard<std::mutex> lock(generator.mutex());
  generator.set_current_seed(seed);
}

Failure::Cause Device::causeOf(std::string_view message) const {
  try {
    if (handle_.is_cuda()) torch::cuda::synchronize(handle_.index());
  } catch (const std::exception&) {
    return Failure::Cause::deviceLost;
  }
  if (handle_.is_cuda() &&
      mentions(message, {"illegal memory access", "misaligned address", "device-side assert",
                         "unspecified launch failure", "illegal instruction"})) {
    return Failure::Cause::deviceLost;
  }
  const bool lacksMemory = mentions(
      message, {"CUDA out of memory", "CUDA error: out of memory", "_STATUS_ALLOC_FAILED"});
  // _int_mm takes only the sizes and layouts that cuBLASLt has kernels for.
  const bool isLimitOfDevice =
      handle_.is_cuda() &&
      mentions(message, {"needs to be greater than", "CUBLAS_STATUS_NOT_SUPPORTED",
                         "Too much shared memory required", "DispatchStub: missing kernel"});
  return lacksMemory || isLimitOfDevice || isLeftOut(message) ||
                 mentions(message, {" not implemented for ", "' with arguments from the '",
                                    "the derivative for 'inplace version", kNoSuchOperator})
             ? Failure::Cause::unsupported
             : Failure::Cause::refused;
}

bool Device::isLeftOut(std::string_view message) const {
  return isEmulated_ &&
         mentions(message, {"DispatchStub: missing kernel", "' with arguments from the 'CUDA'"});
}

}  // namespace opdrift::libtorch
