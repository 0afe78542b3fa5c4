// Activations that Python composes of other operators.

#include "core/ops/kits/formula.h"
#include "core/ops/kits/groups.h"

namespace opdrift {
namespace {

struct Mapped : Formula {
  Real (*function)(const Real&);

  explicit Mapped(Real (*each)(const Real&)) : Formula(Stores::always), function(each) {}

  Shape resultShape(Operands operands) const override { return operands[0].type.shape; }

  Reals evaluate(const Inputs& in) const override {
    Reals results = in[0];
    for (Real& x : results) x = function(x);
    return results;
  }
};

Real softsign(const Real& x) { return x / (abs(x) + 1); }
Real tanhshrink(const Real& x) { return x - tanh(x); }

struct Softmin : Formula {
  Index dim = 0;

  Softmin() : Formula(Stores::inBackward) {}

  Fields fields() override { return {{"dim", &dim, true}}; }
  void draw(Draft& draft) override { dim = draft.dice.axis(draft.subject.shape); }

  Shape resultShape(Operands operands) const override {
    checkedAxis("dim", dim, operands[0].type.rank());
    return operands[0].type.shape;
  }

  std::vector<InnerCall> innerCalls(Operands /*operands*/) const override {
    return {{"softmax", {{0}}, {{"dim", dim}}}};
  }

  Reals evaluate(const Inputs& in) const override {
    const Groups all(in.type().shape, {checkedAxis("dim", dim, in.type().rank())});
    Reals results(in[0].size());
    for (Index group = 0; group < all.count(); ++group) {
      double least = HUGE_VAL;
      for (const Index i : all[group]) least = std::min(least, in[0][i].value());
      for (const Index i : all[group]) results[i] = exp(in.tape.exact(least) - in[0][i]);
      const Real total = sum(in.tape, all.pick(results, group));
      for (const Index i : all[group]) results[i] = results[i] / total;
    }
    return results;
  }
};

const std::array kEnrolled{
    enroll<Mapped>({.name = "softsign",
                    .family = "activation",
                    .aten = "abs 0; add.Scalar $0 #1; div.Tensor 0 $1",
                    .python = "F.softsign"},
                   softsign),
    enroll<Mapped>({.name = "tanhshrink",
                    .family = "activation",
                    .aten = "tanh 0; sub.Tensor 0 $0",
                    .python = "F.tanhshrink"},
                   tanhshrink),
    enroll<Softmin>({.name = "softmin",
                     .family = "softmax",
                     .subject = {.leastRank = 1, .mayBeEmpty = false},
                     .aten = "neg 0; softmax.int $0 dim",
                     .python = "F.softmin"}),
};

}  // namespace
}  // namespace opdrift
