#include "core/ops/support/pooling.h"

namespace opdrift {
namespace {

struct AvgPool : Pooling<SlidingWindow> {
  int axes;
  Divisor divisor;

  explicit AvgPool(int count) : Pooling({count, /*dilates=*/false}), axes(count) {}

  Fields fields() override {
    Fields fields = Pooling::fields();
    fields.push_back({"count_include_pad", &divisor.countsPadding});
    if (axes > 1) fields.push_back({"divisor_override", &divisor.fixed});
    return fields;
  }

  void draw(SampleContext& context) override {
    Pooling::draw(context);
    for (int tries = 0; axes == 3 && tries < 8 && !window().fitsUnpadded(context.self); ++tries)
      Pooling::draw(context);
    Rng& rng = context.rng;
    divisor.countsPadding = rng.chance(0.5);
    if (axes > 1 && rng.chance(0.3)) divisor.fixed = rng.length(1000) * (rng.chance(0.2) ? -1 : 1);
  }

  Shape resultShape(Operands operands) const override {
    // CUDA kernels hold it in an int.
    require(divisor.fixed >= -INT32_MAX && divisor.fixed <= INT32_MAX,
            "divisor_override must fit 32 bits");
    require(axes < 3 || window().fitsUnpadded(operands[0].type),
            "in 3-D the kernel must fit the input without its padding");
    return Pooling::resultShape(operands);
  }

  Arguments arguments() const {
    Arguments all = window().arguments();
    all.emplace_back("count_include_pad");
    if (axes > 1)
      all.emplace_back("divisor_override",
                       divisor.fixed != 0 ? Argument::Value(divisor.fixed) : kNone);
    return all;
  }

  void lower(CallBuilder& calls) const override { calls({strCat(definition->name), arguments()}); }

  void lowerBackward(CallBuilder& calls, Operands /*operands*/,
                     const TensorType& /*result*/) const override {
    calls(AtenCall(definition->backward).with(arguments()));
  }

  std::optional<PythonCall> python(const CallBuilder& /*calls*/) const override {
    return window()
        .python(strCat("F.", definition->name))
        .with("count_include_pad", divisor.countsPadding, true)
        .with("divisor_override", divisor.fixed, 0);
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    windowAverages(windowsOf(node), divisor, node, out);
  }

  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    windowAveragesGradient(windowsOf(node), divisor, node, out);
  }
};

struct AdaptiveAvgPool : Pooling<AdaptiveWindow> {
  explicit AdaptiveAvgPool(int axes) : Pooling(AdaptiveWindow(axes)) {}

  void lower(CallBuilder& calls) const override {
    calls({strCat(definition->name), window().arguments()});
  }
  std::optional<PythonCall> python(const CallBuilder& /*calls*/) const override {
    return window().python(strCat("F.", definition->name));
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    windowAverages(windowsOf(node), {.adaptive = true}, node, out);
  }

  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    windowAveragesGradient(windowsOf(node), {.adaptive = true}, node, out);
  }
};

// In 1-D these are views round the 2-D kernels, with no other forms.
template <class Definition>
bool pool(std::string_view name, int axes, AtenCall backward = {}) {
  OpSchema info = poolInfo(name, axes);
  info.variants = axes > 1 ? kOut : kNoVariants;
  info.backward = std::move(backward);
  return registerOp<Definition>(info, axes);
}

const std::array kRegistered{
    pool<AvgPool>("avg_pool1d", 1),
    pool<AvgPool>("avg_pool2d", 2, {"avg_pool2d_backward", {"grad_output"}}),
    pool<AvgPool>("avg_pool3d", 3, {"avg_pool3d_backward", {"grad_output"}}),
    pool<AdaptiveAvgPool>("adaptive_avg_pool1d", 1),
    pool<AdaptiveAvgPool>("adaptive_avg_pool2d", 2,
                          {"_adaptive_avg_pool2d_backward", {"grad_output", "self"}}),
    pool<AdaptiveAvgPool>("adaptive_avg_pool3d", 3,
                          {"_adaptive_avg_pool3d_backward", {"grad_output", "self"}}),
};

}  // namespace
}  // namespace opdrift
