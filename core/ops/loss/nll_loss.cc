#include "core/ops/support/indices.h"
#include "core/ops/support/loss.h"

namespace opdrift {
namespace {

struct NllLoss : Loss {
  Index ignoreIndex = kDefaultIgnoreIndex;

  static Shape samplesOf(Shape shape) {
    shape.erase(shape.begin() + 1);
    return shape;
  }

  Fields ownFields() override { return {{"ignore_index", &ignoreIndex}}; }

  void drawOwn(SampleContext& context) override {
    const Index classes = context.self.size(1);
    context.operandSpecs.push_back(
        drawClasses(context.rng, samplesOf(context.self.shape), classes, ignoreIndex));
    if (context.rng.chance(0.5))
      context.operandSpecs.push_back({{classes}, OperandSpec::Kind::weights});
  }

  Shape termsShape(Operands operands) const override {
    const TensorType& input = operands[0].type;
    checkShapes(operands.subspan(1, 1), samplesOf(input.shape));
    checkShapes(operands.subspan(2), {input.size(1)});
    checkIndices("target", operands[1], input.size(1), ignoreIndex);
    return samplesOf(input.shape);
  }

  // Zero for a sample that is ignored.
  Differentiable weightOf(const Inputs& in, Index sample) const {
    const auto target = static_cast<Index>(in[1][sample].value());
    if (target == ignoreIndex) return in.tape.exact(0);
    return in.has(2) ? in[2][target].detached() : in.tape.exact(1);
  }

  Differentiables terms(const Inputs& in) const override {
    const Index inner = product(std::span(in.type().shape).subspan(2));
    Differentiables all(in[1].size(), in.tape.exact(0));
    for (Index i = 0; i < std::ssize(all); ++i) {
      const auto target = static_cast<Index>(in[1][i].value());
      if (target != ignoreIndex)
        all[i] =
            -in[0][(i / inner * in.type().size(1) + target) * inner + i % inner] * weightOf(in, i);
    }
    return all;
  }

  Differentiable reduced(const Inputs& in, const Differentiables& all) const override {
    const double roundings =
        nllRoundings(static_cast<double>(all.size()), in.type(), in.node.precision);
    const Differentiable total = sum(in.tape, all, roundings);
    if (!reduction().isMean()) return total;
    Differentiables weights(all.size());
    for (Index i = 0; i < std::ssize(all); ++i) weights[i] = weightOf(in, i);
    return total / sum(in.tape, weights, roundings);
  }
};

const bool kRegistered = registerOp<NllLoss>(
    {.name = "nll_loss",
     .family = "loss",
     .self = {.minRank = 2, .mayBeEmpty = false},
     .minOperands = 2,
     .operands = {"input", "target", "weight"},
     .roles = {Role::same, Role::index, Role::constant},
     .aten = {"nll_loss_nd", {"self", "target", "weight", "reduction", "ignore_index"}},
     .python = "F.nll_loss"});

}  // namespace
}  // namespace opdrift
