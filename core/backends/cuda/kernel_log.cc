#include "core/backends/cuda/kernel_log.h"

#include <cxxabi.h>
#include <dlfcn.h>

#include <algorithm>
#include <mutex>
#include <utility>

#ifdef OPDRIFT_HAS_CUPTI
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>
#endif

namespace opdrift::cuda {
namespace {

// Autograd launches from a thread of its own.
std::mutex mutex;
std::vector<Launch> launches;

}  // namespace

#ifdef OPDRIFT_HAS_CUPTI

static void CUPTIAPI onLaunch(void* user, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/,
                              const void* data) {
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  const auto& progress = *static_cast<const Progress*>(user);
  const Phase phase = progress.phase;
  // Kernels that move tensors are ours, and not the program's.
  if (call.callbackSite != CUPTI_API_ENTER || call.symbolName == nullptr ||
      (phase != Phase::forward && phase != Phase::backward))
    return;
  Launch launch{progress.node, phase == Phase::backward, call.symbolName};
  const std::lock_guard lock(mutex);
  if (std::ranges::count(launches, launch) == 0) launches.push_back(std::move(launch));
}

std::string startKernelLog(const Progress& progress, int runtimeVersion) {
  // LibTorch's profiler has usually loaded CUPTI, and a process must not hold two copies. That
  // profiler subscribes only while it runs, which it never does here.
  void* library = RTLD_DEFAULT;
  if (dlsym(library, "cuptiSubscribe") == nullptr) {
    const std::string name = strCat("libcupti.so.", runtimeVersion / 1000);
    library = dlopen(name.c_str(), RTLD_NOW);
    if (library == nullptr) return name + " was not found";
  }
  auto* subscribe = reinterpret_cast<decltype(&cuptiSubscribe)>(dlsym(library, "cuptiSubscribe"));
  auto* enable =
      reinterpret_cast<decltype(&cuptiEnableCallback)>(dlsym(library, "cuptiEnableCallback"));
  CUpti_SubscriberHandle subscriber = nullptr;
  CUptiResult result = subscribe(&subscriber, onLaunch, const_cast<Progress*>(&progress));
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    return "a profiler or a debugger holds CUPTI, which takes one subscriber";
  // The runtime, cuBLAS and cuDNN all launch through the driver.
  for (const CUpti_CallbackId id :
       {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz}) {
    if (result == CUPTI_SUCCESS) result = enable(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
  }
  return result == CUPTI_SUCCESS ? "" : strCat("CUPTI gave error ", static_cast<int>(result));
}

#else

std::string startKernelLog(const Progress& /*progress*/, int /*runtimeVersion*/) {
  return "opdrift was built without the CUDA Toolkit's headers";
}

#endif

std::vector<Launch> takeLaunches() {
  const std::lock_guard lock(mutex);
  return std::exchange(launches, {});
}

std::string demangled(const std::string& kernel) {
  const std::unique_ptr<char, decltype(&std::free)> name(
      abi::__cxa_demangle(kernel.c_str(), nullptr, nullptr, nullptr), &std::free);
  return name ? name.get() : kernel;
}

}  // namespace opdrift::cuda
