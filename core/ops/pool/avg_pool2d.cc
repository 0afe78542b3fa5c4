#include "core/ops/kits/pooling.h"

namespace opdrift {
namespace {

struct AvgPool2d : Pooling<SlidingWindow> {
  AvgPool2d() : Pooling({2, /*dilates=*/false}) {}

  Divisor divisor;

  Fields fields() override {
    Fields fields = Pooling::fields();
    fields.push_back({"count_include_pad", &divisor.countsPadding});
    fields.push_back({"divisor_override", &divisor.fixed});
    return fields;
  }

  void draw(Draft& draft) override {
    Pooling::draw(draft);
    Dice& dice = draft.dice;
    divisor.countsPadding = dice.chance(0.5);
    if (dice.chance(0.3)) divisor.fixed = dice.length(1000) * (dice.chance(0.2) ? -1 : 1);
  }

  Shape resultShape(Operands operands) const override {
    // CUDA kernels hold it in an int.
    require(divisor.fixed >= -INT32_MAX && divisor.fixed <= INT32_MAX,
            "divisor_override must fit 32 bits");
    return Pooling::resultShape(operands);
  }

  AtenCall aten(int /*operands*/) const override {
    AtenCall call{"avg_pool2d", window().atenArguments()};
    call.arguments.emplace_back(divisor.countsPadding);
    call.arguments.push_back(divisor.fixed != 0 ? divisor.fixed : AtenCall::Argument{});
    return call;
  }
  std::string python(Names operands) const override {
    return window()
        .python("F.avg_pool2d", operands)
        .with("count_include_pad", divisor.countsPadding, true)
        .with("divisor_override", divisor.fixed, Index{0});
  }

  void forward(const Evaluation& node, Estimate& out) const override {
    windowAverages(windowsOf(node), divisor, node, out);
  }
  void backward(const Evaluation& node, int /*operand*/, Estimate& out) const override {
    windowAveragesGradient(windowsOf(node), divisor, node, out);
  }
};

const bool kEnrolled = enroll<AvgPool2d>(
    {.name = "avg_pool2d", .family = "pool", .core = true, .subject = {3, 4, true}});

}  // namespace
}  // namespace opdrift
