// CUPTI for the simulated device, against NVIDIA's own headers. OPDRIFT_SIMULATE_CUPTI is "free",
// or "taken" for a profiler that has subscribed first.

#include "tests/preload/simulated_cupti.h"

#ifdef OPDRIFT_HAS_CUPTI

#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>

#include <cstdlib>

namespace {

CUpti_CallbackFunc subscribed = nullptr;
void* subscribersData = nullptr;
bool isEnabled = false;

}  // namespace

CUptiResult CUPTIAPI cuptiSubscribe(CUpti_SubscriberHandle* /*subscriber*/,
                                    CUpti_CallbackFunc callback, void* userdata) {
  const char* state = std::getenv("OPDRIFT_SIMULATE_CUPTI");
  if (state == nullptr) return CUPTI_ERROR_NOT_INITIALIZED;
  if (subscribed != nullptr || std::string(state) == "taken")
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  subscribed = callback;
  subscribersData = userdata;
  return CUPTI_SUCCESS;
}

CUptiResult CUPTIAPI cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle /*subscriber*/,
                                         CUpti_CallbackDomain domain, CUpti_CallbackId cbid) {
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API && cbid == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel)
    isEnabled = enable != 0;
  return CUPTI_SUCCESS;
}

void announceLaunch(const std::string& kernel) {
  if (!isEnabled) return;
  const std::string mangled = "_ZN9simulated" + std::to_string(kernel.size()) + kernel + "Ev";
  for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    const CUpti_CallbackData data{.callbackSite = site, .symbolName = mangled.c_str()};
    subscribed(subscribersData, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
               &data);
  }
}

#else

void announceLaunch(const std::string& /*kernel*/) {}

#endif
