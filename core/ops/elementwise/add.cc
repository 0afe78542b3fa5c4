#include "core/ops/support/binary.h"

namespace opdrift {
namespace {

struct Add : Binary<Add> {
  double alpha = 1;

  Fields fields() override { return {{"alpha", &alpha}, other_.field()}; }

  void draw(SampleContext& context) override {
    Binary::draw(context);
    if (context.rng.chance(0.3)) alpha = context.rng.scalar();
    if (!isFloat(context.self.dtype)) alpha = roundTo(context.self.dtype, alpha);
  }

  Shape resultShape(Operands operands) const override {
    checkScalar("alpha", alpha, dtype);
    return Binary::resultShape(operands);
  }

  // The CPU kernel rounds alpha, and then its product, to the stored type.
  Bounded value(const Bounded& a, const Bounded& b) const {
    return a + (alpha == 1 ? b : roundedToDType(roundedToDType(b.precision->scalar(alpha)) * b));
  }

  Bounded gradient(int operand, const Bounded& g, const Bounded& /*a*/,
                   const Bounded& /*b*/) const {
    return operand == 0 || alpha == 1 ? g : roundedToDType(g * g.precision->scalar(alpha));
  }
};

const bool kRegistered = registerOp<Add>({.name = "add",
                                          .family = "elementwise",
                                          .core = true,
                                          .self = {.dtypes = AcceptedDTypes::everything},
                                          .operands = {"input", "other"},
                                          .roles = {Role::same, Role::promoted},
                                          .variants = kOutAndInPlace,
                                          .aten = {"add.Tensor", {"self", "other", "alpha"}},
                                          .python = {"torch.add", {"input", "other"}, {"alpha"}}});

}  // namespace
}  // namespace opdrift
