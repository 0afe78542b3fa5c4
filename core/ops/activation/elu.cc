#include "core/ops/kits/kink.h"
#include "core/ops/kits/unary.h"

namespace opdrift {
namespace {

struct Elu : Unary<Elu> {
  double alpha = 1;
  double scale = 1;
  double inputScale = 1;
  bool inplace = false;

  Fields fields() override {
    return {
        {"alpha", &alpha}, {"scale", &scale}, {"input_scale", &inputScale}, {"inplace", &inplace}};
  }

  void draw(Draft& draft) override {
    Dice& dice = draft.dice;
    inplace = dice.chance(0.4);
    const auto positive = [&] { return dice.oneOf({0.5, 2.0, 1.0507, 0.1 + dice.unit()}); };
    if (dice.chance(0.65)) alpha = inplace ? std::abs(dice.scalar()) : dice.scalar();
    if (dice.chance(0.15)) scale = positive();
    if (dice.chance(0.15)) inputScale = positive();
  }

  Shape resultShape(Operands operands) const override {
    checkScalar("alpha", alpha, DType::f32);
    checkScalar("scale", scale, DType::f32);
    checkScalar("input_scale", inputScale, DType::f32);
    checkScalar("alpha times scale", alpha * scale, DType::f32);
    require(scale > 0 && inputScale > 0, "scale and input_scale must be positive");
    require(!inplace || alpha >= 0, "in place, alpha must be 0 or more, or backward cannot tell",
            " the two sides apart");
    return Unary::resultShape(operands);
  }

  bool inPlace() const override { return inplace; }

  AtenCall aten(int /*operands*/) const override {
    return {inplace ? "elu_" : "elu", {tensor(0), alpha, scale, inputScale}};
  }
  std::string python(Names operands) const override {
    if (scale == 1 && inputScale == 1) {
      return PythonCall("F.elu", operands)
          .with("alpha", alpha, 1.0)
          .with("inplace", inplace, false);
    }
    return PythonCall("torch.ops.aten." + aten(1).name, operands)
        .with(alpha)
        .with(scale)
        .with(inputScale);
  }

  std::string jittor(Names names, Operands /*operands*/) const override {
    if (scale != 1 || inputScale != 1) return {};
    return PythonCall("nn.elu", names).with("alpha", alpha, 1.0);
  }

  Approx depth(const Precision& p) const { return p.scalar(alpha) * p.scalar(scale); }
  Approx scaled(const Approx& x) const {
    return inputScale == 1 ? x : x * x.precision->scalar(inputScale);
  }

  OPDRIFT_INLINE_CALLS Approx value(const Approx& x) const {
    const Precision& p = *x.precision;
    return x.value > 0 ? x * p.scalar(scale) : expm1(scaled(x)) * depth(p);
  }

  // In place the input is gone, so the slope comes from the result that the backend saved.
  OPDRIFT_INLINE_CALLS Approx leftGradient(const Approx& g, const Approx& x,
                                           const Approx& y) const {
    const Precision& p = *g.precision;
    return inplace ? scaled(g) * (y + depth(p)) : scaled(g) * depth(p) * exp(scaled(x));
  }
  Approx rightGradient(const Approx& g) const { return g * g.precision->scalar(scale); }

  OPDRIFT_INLINE_CALLS Approx gradient(const Approx& g, const Approx& x, const Approx& y) const {
    return (inplace ? y : x).value > 0 ? rightGradient(g) : leftGradient(g, x, y);
  }

  void backward(const Evaluation& node, int operand, Estimate& out) const override {
    Unary::backward(node, operand, out);
    const auto sidesAt = [&](Index i) {
      const Approx zero = node.precision.exact(0);
      return Sides{leftGradient(node.cotangentAt(i), zero, zero),
                   rightGradient(node.cotangentAt(i))};
    };
    settleKinks(node, inplace ? node.result->values : node.values(), sidesAt, out);
  }
};

const bool kEnrolled = enroll<Elu>({.name = "elu",
                                    .family = "activation",
                                    .core = true,
                                    .forms = kOut,
                                    .backward = "elu_backward g alpha scale input_scale false 0"});

}  // namespace
}  // namespace opdrift
