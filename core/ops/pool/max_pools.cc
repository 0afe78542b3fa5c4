#include "core/ops/support/pooling.h"

namespace opdrift {
namespace {

struct MaxPool : MaxPooling<SlidingWindow> {
  explicit MaxPool(int axes) : MaxPooling({axes, /*dilates=*/true}) {}

  AtenCall aten(int /*operands*/) const override {
    return {strCat(definition->name, "_with_indices"), window().atenArguments()};
  }

  std::string python(Names operands) const override {
    return window().python(strCat("F.", definition->name), operands).with("return_indices", true);
  }

  std::string jittor(Names names, Operands operands) const override {
    if (!window().suitsJittor(operands[0].type)) return {};
    return window().python("nn.max_pool2d", names);
  }
};

struct AdaptiveMaxPool : MaxPooling<AdaptiveWindow> {
  explicit AdaptiveMaxPool(int axes) : MaxPooling(AdaptiveWindow(axes)) {}

  AtenCall aten(int /*operands*/) const override {
    return {strCat(definition->name), window().atenArguments()};
  }

  std::string python(Names operands) const override {
    return window().python(strCat("F.", definition->name), operands).with("return_indices", true);
  }

  std::string jittor(Names names, Operands operands) const override {
    return window().jittor("nn.AdaptiveMaxPool2d", names, operands[0].type);
  }
};

bool sliding(std::string_view name, int axes) {
  OpSchema info = poolInfo(name, axes);
  info.self.dtypes = axes > 1 ? AcceptedDTypes::numbers : AcceptedDTypes::floats;
  info.returnsIndices = true;
  if (axes > 1)
    info.backward =
        strCat(name, "_with_indices_backward g 0 kernel stride padding dilation ceil_mode indices");
  return registerOp<MaxPool>(info, axes);
}

bool adaptive(std::string_view name, int axes) {
  OpSchema info = poolInfo(name, axes);
  info.returnsIndices = true;
  if (axes > 1) info.backward = strCat(name, "_backward g 0 indices");
  return registerOp<AdaptiveMaxPool>(info, axes);
}

const std::array kRegistered{
    sliding("max_pool1d", 1),           sliding("max_pool2d", 2),
    sliding("max_pool3d", 3),           adaptive("adaptive_max_pool1d", 1),
    adaptive("adaptive_max_pool2d", 2), adaptive("adaptive_max_pool3d", 3),
};

}  // namespace
}  // namespace opdrift
