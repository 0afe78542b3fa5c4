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

Tensors gradientsOf(const Tensors& results, const Tensors& leaves, const CotangentOf& cotangentOf,
                    bool createsGraph) {
  Tensors outputs;
  Tensors cotangents;
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (!results[k].defined() || !results[k].requires_grad()) continue;
    outputs.push_back(results[k]);
    cotangents.push_back(cotangentOf(results[k], k));
  }
  if (outputs.empty()) return Tensors(leaves.size());
  return torch::autograd::grad(outputs, leaves, cotangents, /*retain_graph=*/createsGraph,
                               createsGraph, /*allow_unused=*/true);
}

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

Tensors vjp(const Function& function, const Tensors& primals, const CotangentOf& cotangentOf) {
  const Level level(TransformType::Grad, c10::nullopt, c10::nullopt, true);
  Tensors leaves;
  for (const at::Tensor& primal : primals)
    leaves.push_back(
        functorch::makeTensorWrapper(primal, level.number(), true).set_requires_grad(true));
  Tensors results = function(leaves);
  for (at::Tensor& result : results) {
    const auto* wrapper = functorch::maybeGetTensorWrapper(result);
    if (wrapper == nullptr || wrapper->level() != level.number()) result.reset();
  }
  Tensors gradients = gradientsOf(results, leaves, cotangentOf, /*createsGraph=*/true);
  for (at::Tensor& gradient : gradients) gradient = level.unwrapped(gradient);
  return gradients;
}

Tensors backward(const Function& function, const Tensors& primals, const CotangentOf& cotangentOf) {
  Tensors leaves;
  for (const at::Tensor& primal : primals)
    leaves.push_back(primal.detach().set_requires_grad(true));
  return gradientsOf(function(leaves), leaves, cotangentOf, /*createsGraph=*/false);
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
