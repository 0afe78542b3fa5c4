#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>
#include <unistd.h>

#include <csignal>

#include "core/backends/libtorch/libtorch.h"

namespace opdrift::libtorch {
namespace {

class PlantedKernel : public c10::OperatorKernel {
 public:
  explicit PlantedKernel(Effect effect) : effect_(effect) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                  torch::jit::Stack* stack) const {
    TORCH_CHECK(effect_ != Effect::refuses, "a planted error");
    if (effect_ == Effect::crashes) raise(SIGSEGV);
    while (effect_ == Effect::hangs) pause();
    const c10::DispatchKeySet later(c10::DispatchKeySet::FULL_AFTER,
                                    c10::DispatchKey::BackendSelect);
    op.redispatchBoxed(keys & later, stack);
    const at::AutoDispatchBelowADInplaceOrView unrecorded;
    const at::Tensor& result = stack->back().toTensor();
    if (effect_ == Effect::drifts) result.mul_(1.001);
    if (effect_ != Effect::overruns) return;
    // A byte just past the end, written by the device itself.
    at::Tensor stray = result.new_empty({1}, at::kByte);
    const c10::DataPtr own = stray.storage().set_data_ptr(
        {static_cast<char*>(result.data_ptr()) + result.nbytes(), result.device()});
    stray.zero_();
  }

 private:
  Effect effect_;
};

}  // namespace

void plant(const char* kernel, Effect effect) {
  // Every call passes this key on its way to a device's kernel.
  static auto* const library = new torch::Library(
      torch::Library::IMPL, "aten", c10::DispatchKey::BackendSelect, __FILE__, __LINE__);
  library->impl(kernel,
                torch::CppFunction::makeFromBoxedFunctor(std::make_unique<PlantedKernel>(effect)));
}

}  // namespace opdrift::libtorch
