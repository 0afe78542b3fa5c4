#include "core/ops/support/kit.h"

namespace opdrift {
namespace {

// rrelu in training. Any slope in the range is right, and backward must use the one that forward
// drew. Alone, the reference takes the middle.
struct RandomSlope : BoundOp {
  double lower = 0.125;
  double upper = 1.0 / 3;
  Index drawnFrom = 0;

  Fields fields() override {
    return {{"lower", &lower}, {"upper", &upper}, {"seed", &drawnFrom, true}};
  }

  void draw(SampleContext& context) override {
    lower = context.rng.oneOf({0.125, 0.125, 0.01, 0.5, 2.0});
    upper = lower * context.rng.oneOf({1.0, 1.25, 2.0, 8.0});
    drawnFrom = context.rng.below(1000);
  }

  Shape resultShape(Operands operands) const override {
    require(lower >= 0.001 && lower <= upper && upper <= 1000,
            "lower and upper must be in order, from 0.001 to 1000");
    require(drawnFrom >= 0, "seed must be 0 or more");
    return operands[0].type.shape;
  }

  std::optional<Index> seed() const override { return drawnFrom; }

  static Bounded anyBetween(double least, double most, const Precision& p) {
    return roundedToDType(Bounded{(least + most) / 2, (most - least) / 2, 0, &p} * p.exact(1));
  }

  // In float64 the middle of the range may overflow where the slope that was drawn does not.
  static Bounded times(const Bounded& factor, const Bounded& slope) {
    const Bounded product = factor * slope;
    return product.withIf(std::isfinite(factor.value) && std::isinf(product.value),
                          uncertain::kOverflowInside);
  }

  Bounded slopeAt(const Evaluation& node, Index i) const {
    const Precision& p = node.precision;
    const double x = node.values()[i];
    if (x > 0) return p.exact(1);
    if (!(x < 0)) {
      return anyBetween(std::min(lower, 1.0), std::max(upper, 1.0), p)
          .withIf(std::isnan(x), uncertain::kConvention);
    }
    const double y = node.result->values[i];
    if (!std::isfinite(y) || y == 0) return anyBetween(lower, upper, p);
    return roundedToDType(Bounded{y / x, p.bound(y, 0) / -x, 0, &p} * p.exact(1));
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    const Bounded slope = anyBetween(lower, upper, node.precision);
    for (Index i = 0; i < out.size(); ++i)
      out.set(i, node.values()[i] <= 0 ? times(node.at(0, i), slope) : node.at(0, i));
  }

  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    for (Index i = 0; i < out.size(); ++i) out.set(i, times(node.cotangentAt(i), slopeAt(node, i)));
  }
};

const bool kRegistered = registerOp<RandomSlope>(
    {.name = "rrelu_with_noise",
     .family = "activation",
     .variants = kInPlace,
     .aten = {"rrelu", {"self", "lower", "upper", {"training", true}}},
     .python = {"F.rrelu", {"input"}, {"lower", "upper", {"training", true}}}});

}  // namespace
}  // namespace opdrift
