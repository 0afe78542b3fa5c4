#include "core/numerics/exponential.h"
#include "core/ops/support/kink.h"
#include "core/ops/support/unary.h"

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

  void draw(SampleContext& context) override {
    Rng& rng = context.rng;
    inplace = rng.chance(0.4);
    const auto positive = [&] { return rng.oneOf({0.5, 2.0, 1.0507, 0.1 + rng.unit()}); };
    if (rng.chance(0.65)) alpha = inplace ? std::abs(rng.scalar()) : rng.scalar();
    if (rng.chance(0.15)) scale = positive();
    if (rng.chance(0.15)) inputScale = positive();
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

  void lower(CallBuilder& calls) const override {
    calls({inplace ? "elu_" : "elu", {"self", "alpha", "scale", "input_scale"}});
  }
  std::optional<PythonCall> python(const CallBuilder& /*calls*/) const override {
    if (scale != 1 || inputScale != 1) return std::nullopt;
    return PythonCall("F.elu", {"input"}).with("alpha", alpha, 1).with("inplace", inplace, false);
  }

  OPDRIFT_INLINE_CALLS Bounded depth(const Precision& p) const {
    return p.scalar(alpha) * p.scalar(scale);
  }
  OPDRIFT_INLINE_CALLS Bounded scaled(const Bounded& x) const {
    return select(inputScale == 1, x, x * x.precision->scalar(inputScale));
  }

  // Left of zero, an exponent with an error past one is so large that its power is zero.
  OPDRIFT_INLINE_CALLS Bounded value(const Bounded& x) const {
    const Precision& p = *x.precision;
    const Bounded exponent = scaled(x);
    return select(x.value > 0, x * p.scalar(scale),
                  expm1WithValue(exponent, Exponential(exponent.value).expm1()) * depth(p));
  }

  // In place the input is gone, so the slope comes from the result that the backend saved.
  OPDRIFT_INLINE_CALLS Bounded leftGradient(const Bounded& g, const Bounded& x,
                                            const Bounded& y) const {
    const Precision& p = *g.precision;
    const Bounded exponent = scaled(x);
    const Bounded power = expWithValue(exponent, Exponential(exponent.value).exp());
    return select(inplace, scaled(g) * (y + depth(p)), scaled(g) * depth(p) * power);
  }
  Bounded rightGradient(const Bounded& g) const { return g * g.precision->scalar(scale); }

  OPDRIFT_INLINE_CALLS Bounded gradient(const Bounded& g, const Bounded& x,
                                        const Bounded& y) const {
    return select((inplace ? y.value : x.value) > 0, rightGradient(g), leftGradient(g, x, y));
  }

  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    Unary::backward(node, operand, out);
    const auto sidesAt = [&](Index i) {
      const Bounded zero = node.precision.exact(0);
      return Sides{leftGradient(node.cotangentAt(i), zero, zero),
                   rightGradient(node.cotangentAt(i))};
    };
    settleKinks(node, inplace ? node.result->values : node.values(), sidesAt, out);
  }
};

const bool kRegistered = registerOp<Elu>({.name = "elu",
                                          .family = "activation",
                                          .core = true,
                                          .variants = kOut,
                                          .backward = {"elu_backward",
                                                       {"grad_output",
                                                        "alpha",
                                                        "scale",
                                                        "input_scale",
                                                        {"is_result", false},
                                                        {"self_or_result", From{"self"}}}}});

}  // namespace
}  // namespace opdrift
