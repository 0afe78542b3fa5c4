// Activations that Python composes of other operators.

#include "core/ops/support/formula.h"
#include "core/ops/support/groups.h"

namespace opdrift {
namespace {

struct Mapped : Formula {
  Differentiable (*function)(const Differentiable&);

  explicit Mapped(Differentiable (*each)(const Differentiable&))
      : Formula(IntermediateRounding::always), function(each) {}

  Shape resultShape(Operands operands) const override { return operands[0].type.shape; }

  Differentiables evaluate(const Inputs& in) const override {
    Differentiables results = in[0];
    for (Differentiable& x : results) x = function(x);
    return results;
  }
};

Differentiable softsign(const Differentiable& x) { return x / (abs(x) + 1); }
Differentiable tanhshrink(const Differentiable& x) { return x - tanh(x); }

struct Softmin : Formula {
  Index dim = 0;

  Softmin() : Formula(IntermediateRounding::inBackward) {}

  Fields fields() override { return {{"dim", &dim, true}}; }
  void draw(SampleContext& context) override { dim = context.rng.axis(context.self.shape); }

  Shape resultShape(Operands operands) const override {
    checkedAxis("dim", dim, operands[0].type.rank());
    return operands[0].type.shape;
  }

  std::vector<InnerCall> innerCalls(Operands /*operands*/) const override {
    return {{"softmax", {{0}}, {{"dim", dim}}}};
  }

  Differentiables evaluate(const Inputs& in) const override {
    const Groups all(in.type().shape, {checkedAxis("dim", dim, in.type().rank())});
    Differentiables results(in[0].size());
    for (Index group = 0; group < all.count(); ++group) {
      double least = HUGE_VAL;
      for (const Index i : all[group]) least = std::min(least, in[0][i].value());
      for (const Index i : all[group]) results[i] = exp(in.tape.exact(least) - in[0][i]);
      const Differentiable total = sum(in.tape, all.pick(results, group));
      for (const Index i : all[group]) results[i] = results[i] / total;
    }
    return results;
  }
};

const std::array kRegistered{
    registerOp<Mapped>({.name = "softsign",
                        .family = "activation",
                        .aten = "abs 0; add.Scalar $0 #1; div.Tensor 0 $1",
                        .python = "F.softsign"},
                       softsign),
    registerOp<Mapped>({.name = "tanhshrink",
                        .family = "activation",
                        .aten = "tanh 0; sub.Tensor 0 $0",
                        .python = "F.tanhshrink"},
                       tanhshrink),
    registerOp<Softmin>({.name = "softmin",
                         .family = "softmax",
                         .self = {.minRank = 1, .mayBeEmpty = false},
                         .aten = "neg 0; softmax.int $0 dim",
                         .python = "F.softmin"}),
};

}  // namespace
}  // namespace opdrift
