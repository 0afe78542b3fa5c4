#include "core/ops/support/formula.h"
#include "core/ops/support/groups.h"

namespace opdrift {
namespace {

struct Glu : Formula {
  Index dim = -1;

  Glu() : Formula(IntermediateRounding::inBackward) {}

  Fields fields() override { return {{"dim", &dim}}; }

  void draw(SampleContext& context) override {
    for (const Index axis : context.rng.permutation(context.self.rank())) {
      if (context.self.size(axis) % 2 == 0) dim = axis;
    }
  }

  Shape resultShape(Operands operands) const override {
    Shape shape = operands[0].type.shape;
    Index& size = shape[checkedAxis("dim", dim, operands[0].type.rank())];
    require(size % 2 == 0, "the size along dim must be even");
    size /= 2;
    return shape;
  }

  Differentiables evaluate(const Inputs& in) const override {
    const Index half =
        product(std::span(in.type().shape).subspan(checkedAxis("dim", dim, in.type().rank()))) / 2;
    Differentiables results(in[0].size() / 2);
    for (Index i = 0; i < std::ssize(results); ++i) {
      const Index first = i + i / half * half;
      results[i] = in[0][first] * sigmoid(in[0][first + half]);
    }
    return results;
  }
};

const bool kRegistered =
    registerOp<Glu>({.name = "glu",
                     .family = "activation",
                     .self = {1},
                     .variants = kOut,
                     .python = "F.glu",
                     .backward = {"glu_backward", {"grad_output", "self", "dim"}}});

}  // namespace
}  // namespace opdrift
