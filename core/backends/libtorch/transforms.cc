#include "core/backends/libtorch/transforms.h"

#include <ATen/functorch/BatchedTensorImpl.h>
#include <ATen/functorch/DynamicLayer.h>
#include <ATen/functorch/TensorWrapper.h>
#include <ATen/ops/_make_dual.h>
#include <ATen/ops/_unpack_dual.h>
#include <torch/csrc/autograd/autograd.h>

namespace opdrift::libtorch {
namespace {

namespace functorch = at::functorch;
using functorch::TransformType;

// One level of functorch's stack.
class Level {
 public:
  template <class... Settings>
  explicit Level(Settings... settings) : number_(functorch::initAndPushDynamicLayer(settings...)) {}
  ~Level() { functorch::popDynamicLayerAndDeleteMetadata(); }
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;

  std::int64_t number() const { return number_; }
  at::Tensor unwrapped(const at::Tensor& tensor) const {
    const auto* wrapper = tensor.defined() ? functorch::maybeGetTensorWrapper(tensor) : nullptr;
    return wrapper != nullptr && wrapper->level() == number_ ? wrapper->value() : tensor;
  }

 private:
  std::int64_t number_;
};

// Autograd has one dual level, which nested calls share.
class DualLevel {
 public:
  DualLevel() {
    if (users++ == 0) torch::autograd::forward_ad::enter_dual_level();
  }
  ~DualLevel() {
    if (--users == 0) torch::autograd::forward_ad::exit_dual_level(0);
  }
  DualLevel(const DualLevel&) = delete;
  DualLevel& operator=(const DualLevel&) = delete;

 private:
  static inline int users = 0;
};

}  // namespace

Tensors jvp(const Function& function, const Tensors& primals, const Tensors& tangents) {
  const Level level(TransformType::Jvp, c10::nullopt, c10::nullopt, c10::nullopt, true);
  const DualLevel dualLevel;
  Tensors duals;
  for (std::size_t k = 0; k < primals.size(); ++k)
    duals.push_back(at::_make_dual(primals[k], tangents[k], 0));
  Tensors results = function(duals);
  for (at::Tensor& result : results)
    result = level.unwrapped(std::get<1>(at::_unpack_dual(result, 0)));
  return results;
}

Tensors vjp(const Function& function, const Tensors& primals,
            const std::function<at::Tensor(const at::Tensor&, std::size_t)>& cotangentOf) {
  const Level level(TransformType::Grad, c10::nullopt, c10::nullopt, true);
  Tensors leaves;
  for (const at::Tensor& primal : primals)
    leaves.push_back(
        functorch::makeTensorWrapper(primal, level.number(), true).set_requires_grad(true));
  Tensors outputs;
  Tensors cotangents;
  for (std::size_t k = 0; const at::Tensor& result : function(leaves)) {
    const auto* wrapper = functorch::maybeGetTensorWrapper(result);
    if (wrapper != nullptr && wrapper->level() == level.number() && result.requires_grad()) {
      outputs.push_back(result);
      cotangents.push_back(cotangentOf(result, k));
    }
    ++k;
  }
  if (outputs.empty()) return Tensors(primals.size());
  Tensors gradients = torch::autograd::grad(outputs, leaves, cotangents, /*retain_graph=*/true,
                                            /*create_graph=*/true, /*allow_unused=*/true);
  for (at::Tensor& gradient : gradients) gradient = level.unwrapped(gradient);
  return gradients;
}

Tensors vmap(const Function& function, const Tensors& batches, std::int64_t sample) {
  std::vector<std::pair<at::Tensor, std::int64_t>> results;
  {
    const Level level(TransformType::Vmap, batches[0].size(0), functorch::RandomnessType::Error);
    Tensors samples;
    for (const at::Tensor& batch : batches)
      samples.push_back(functorch::addBatchDim(batch, 0, level.number()));
    for (const at::Tensor& result : function(samples)) {
      const auto* batched = functorch::maybeGetBatchedImpl(result);
      results.emplace_back(batched != nullptr ? batched->value() : result,
                           batched != nullptr ? batched->bdim() : -1);
    }
  }
  Tensors chosen;
  for (const auto& [result, axis] : results)
    chosen.push_back(axis < 0 ? result : result.select(axis, sample));
  return chosen;
}

}  // namespace opdrift::libtorch
