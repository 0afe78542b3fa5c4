#include "core/ops/support/pooling.h"

namespace opdrift {
namespace {

struct MaxPool : MaxPooling<SlidingWindow> {
  explicit MaxPool(int axes) : MaxPooling({axes, /*dilates=*/true}) {}

  void lower(CallBuilder& calls) const override {
    calls({strCat(definition->name, "_with_indices"), window().arguments()});
  }

  std::optional<PythonCall> python(const CallBuilder& /*calls*/) const override {
    return window().python(strCat("F.", definition->name)).with({"return_indices", true});
  }
};

struct AdaptiveMaxPool : MaxPooling<AdaptiveWindow> {
  explicit AdaptiveMaxPool(int axes) : MaxPooling(AdaptiveWindow(axes)) {}

  void lower(CallBuilder& calls) const override {
    calls({strCat(definition->name), window().arguments()});
  }

  std::optional<PythonCall> python(const CallBuilder& /*calls*/) const override {
    return window().python(strCat("F.", definition->name)).with({"return_indices", true});
  }
};

bool sliding(std::string_view name, int axes) {
  OpSchema info = poolInfo(name, axes);
  info.self.dtypes = axes > 1 ? AcceptedDTypes::numbers : AcceptedDTypes::floats;
  info.laterResults = {kIndices};
  if (axes > 1)
    info.backward = {strCat(name, "_with_indices_backward"),
                     {"grad_output",
                      "self",
                      {"kernel_size", From{"kernel"}},
                      "stride",
                      "padding",
                      "dilation",
                      "ceil_mode",
                      "indices"}};
  return registerOp<MaxPool>(info, axes);
}

bool adaptive(std::string_view name, int axes) {
  OpSchema info = poolInfo(name, axes);
  info.laterResults = {kIndices};
  if (axes > 1) info.backward = {strCat(name, "_backward"), {"grad_output", "self", "indices"}};
  return registerOp<AdaptiveMaxPool>(info, axes);
}

const std::array kRegistered{
    sliding("max_pool1d", 1),           sliding("max_pool2d", 2),
    sliding("max_pool3d", 3),           adaptive("adaptive_max_pool1d", 1),
    adaptive("adaptive_max_pool2d", 2), adaptive("adaptive_max_pool3d", 3),
};

}  // namespace
}  // namespace opdrift
