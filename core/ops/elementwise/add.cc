#include "core/ops/kits/binary.h"

namespace opdrift {
namespace {

struct Add : Binary<Add> {
  double alpha = 1;

  Fields fields() override { return {{"alpha", &alpha}, other_.field()}; }

  void draw(Draft& draft) override {
    Binary::draw(draft);
    if (draft.dice.chance(0.3)) alpha = draft.dice.scalar();
    if (!isFloat(draft.subject.dtype)) alpha = roundTo(draft.subject.dtype, alpha);
  }

  Shape resultShape(Operands operands) const override {
    checkScalar("alpha", alpha, dtype);
    return Binary::resultShape(operands);
  }

  std::string jittor(Names names, Operands /*operands*/) const override {
    return cat(names[0], " + ", alpha == 1 ? "" : toPython(alpha) + " * ",
               other_.in(names, dtype)[1]);
  }

  // The CPU kernel rounds alpha, and then its product, to the stored type.
  Approx value(const Approx& a, const Approx& b) const {
    return a + (alpha == 1 ? b : stored(stored(b.precision->scalar(alpha)) * b));
  }

  Approx gradient(int operand, const Approx& g, const Approx& /*a*/, const Approx& /*b*/) const {
    return operand == 0 || alpha == 1 ? g : stored(g * g.precision->scalar(alpha));
  }
};

const bool kEnrolled = enroll<Add>({.name = "add",
                                    .family = "elementwise",
                                    .core = true,
                                    .subject = {.takes = Takes::everything},
                                    .operands = {"input", "other"},
                                    .roles = "sp",
                                    .forms = kOutAndInPlace,
                                    .aten = "add.Tensor 0 1 alpha=alpha",
                                    .python = "torch.add 0 1 alpha=alpha"});

}  // namespace
}  // namespace opdrift
