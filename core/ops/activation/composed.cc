// Activations that Python composes of other operators.

#include "core/ops/support/formula.h"
#include "core/ops/support/groups.h"

namespace opdrift {
namespace {

struct Mapped : Formula {
  Mapped() : Formula(IntermediateRounding::always) {}

  virtual Differentiable of(const Differentiable& x) const = 0;
  Shape resultShape(Operands operands) const override { return operands[0].type.shape; }

  Differentiables evaluate(const Inputs& in) const override {
    Differentiables results = in[0];
    for (Differentiable& x : results) x = of(x);
    return results;
  }
};

struct Softsign : Mapped {
  Differentiable of(const Differentiable& x) const override { return x / (abs(x) + 1); }

  void lower(CallBuilder& calls) const override {
    const TensorRef size = calls({"abs", {"self"}});
    calls(
        {"div.Tensor", {"self", {"other", calls({"add.Scalar", {{"self", size}, {"other", 1}}})}}});
  }
};

struct Tanhshrink : Mapped {
  Differentiable of(const Differentiable& x) const override { return x - tanh(x); }

  void lower(CallBuilder& calls) const override {
    calls({"sub.Tensor", {"self", {"other", calls({"tanh", {"self"}})}}});
  }
};

struct Softmin : Formula {
  Index dim = 0;

  Softmin() : Formula(IntermediateRounding::inBackward) {}

  Fields fields() override { return {{"dim", &dim, true}}; }
  void draw(SampleContext& context) override { dim = context.rng.axis(context.self.shape); }

  Shape resultShape(Operands operands) const override {
    checkedAxis("dim", dim, operands[0].type.rank());
    return operands[0].type.shape;
  }

  void lower(CallBuilder& calls) const override {
    calls({"softmax.int", {{"self", calls({"neg", {"self"}})}, "dim"}});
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
    registerOp<Softsign>({.name = "softsign", .family = "activation", .python = "F.softsign"}),
    registerOp<Tanhshrink>(
        {.name = "tanhshrink", .family = "activation", .python = "F.tanhshrink"}),
    registerOp<Softmin>({.name = "softmin",
                         .family = "softmax",
                         .self = {.minRank = 1, .mayBeEmpty = false},
                         .python = "F.softmin"}),
};

}  // namespace
}  // namespace opdrift
