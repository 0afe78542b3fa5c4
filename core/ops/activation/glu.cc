#include "core/ops/kits/formula.h"
#include "core/ops/kits/groups.h"

namespace opdrift {
namespace {

struct Glu : Formula {
  Index dim = -1;

  Glu() : Formula(Stores::inBackward) {}

  Fields fields() override { return {{"dim", &dim}}; }

  void draw(Draft& draft) override {
    for (const Index axis : draft.dice.permutation(draft.subject.rank())) {
      if (draft.subject.size(axis) % 2 == 0) dim = axis;
    }
  }

  Shape resultShape(Operands operands) const override {
    Shape shape = operands[0].type.shape;
    Index& size = shape[checkedAxis("dim", dim, operands[0].type.rank())];
    require(size % 2 == 0, "the size along dim must be even");
    size /= 2;
    return shape;
  }

  Reals evaluate(const Inputs& in) const override {
    const Index half =
        product(std::span(in.type().shape).subspan(checkedAxis("dim", dim, in.type().rank()))) / 2;
    Reals results(in[0].size() / 2);
    for (Index i = 0; i < std::ssize(results); ++i) {
      const Index first = i + i / half * half;
      results[i] = in[0][first] * sigmoid(in[0][first + half]);
    }
    return results;
  }
};

const bool kEnrolled = enroll<Glu>({.name = "glu",
                                    .family = "activation",
                                    .subject = {1},
                                    .forms = kOut,
                                    .python = "F.glu",
                                    .backward = "glu_backward g 0 dim"});

}  // namespace
}  // namespace opdrift
