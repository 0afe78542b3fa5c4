#include "tests/preload/planting.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include <cstdio>
#include <cstdlib>
#include <map>

namespace planted {
namespace {

// Triggers and effects use kernels too, and those must be sound.
thread_local bool insideFault = false;

class FaultyKernel : public c10::OperatorKernel {
 public:
  explicit FaultyKernel(std::vector<Fault> faults) : faults_(std::move(faults)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                  torch::jit::Stack* stack) {
    Call call{torch::jit::last(*stack, op.schema().arguments().size()).vec()};
    const bool hasOut = !insideFault && op.schema().arguments().back().is_out();
    const at::Tensor before = hasOut ? call.arguments.back().toTensor().clone() : at::Tensor();
    op.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER,
                                                  c10::DispatchKey::BackendSelect),
                       stack);
    if (insideFault) return;
    // What returns nothing works in place, on a list.
    const std::size_t results = op.schema().returns().size();
    call.result = results > 0 ? torch::jit::peek(*stack, 0, results).toTensor()
                              : call.arguments[0].toTensorVector()[0];
    if (results > 1) call.second = torch::jit::peek(*stack, 1, results);
    insideFault = true;
    const auto leave = c10::make_scope_exit([] { insideFault = false; });
    const at::AutoDispatchBelowADInplaceOrView unrecorded;
    const Where here = call.result.defined() && call.result.is_cuda() ? Where::cuda : Where::cpu;
    for (const Fault& fault : faults_) {
      const bool applies = fault.where == here || fault.where == Where::both;
      if (!applies || !call.result.defined() || call.result.numel() == 0 || !fault.trigger(call))
        continue;
      if (fault.effect != nullptr) {
        fault.effect(call);
      } else {
        call.result.copy_(before);
      }
    }
  }

 private:
  std::vector<Fault> faults_;
};

}  // namespace

// Every call passes this key on its way to a device's kernel, which so stays there to be called.
TORCH_LIBRARY_IMPL(aten, BackendSelect, library) {
  const char* variable = std::getenv("OPDRIFT_PLANT");
  const std::string wanted = ',' + std::string(variable != nullptr ? variable : "") + ',';
  std::map<std::string, std::vector<Fault>> byKernel;
  const auto offer = [&](const std::vector<Fault>& table, const char* listing) {
    for (const Fault& fault : table) {
      if (wanted == listing && fault.signature != nullptr) {
        std::printf("%s %s %s\n", fault.name, fault.signature,
                    fault.where == Where::cpu ? "cpu" : "cuda");
      }
      if (wanted.find(',' + std::string(fault.name) + ',') != std::string::npos)
        byKernel[fault.kernel].push_back(fault);
    }
  };
  offer(faults(), ",list,");
  offer(deepFaults(), ",list-deep,");
  offer(familyFaults(), ",list-families,");
  offer(genericFaults(), ",list-generic,");
  offer(cudaArithmetic(), "");
  for (auto& [kernel, planted] : byKernel) {
    library.impl(kernel.c_str(), torch::CppFunction::makeFromBoxedFunctor(
                                     std::make_unique<FaultyKernel>(std::move(planted))));
  }
}

}  // namespace planted
