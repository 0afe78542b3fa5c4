#include "core/ops/support/binary.h"
#include "core/ops/support/reduction.h"

namespace opdrift {
namespace {

struct MseLoss : BoundOp {
  Reduction reduction;

  Fields fields() override { return {reduction.field()}; }

  void draw(SampleContext& context) override {
    reduction.draw(context.rng);
    context.operandSpecs.push_back({context.self.shape});
  }

  Shape resultShape(Operands operands) const override {
    const Shape& shape = operands[0].type.shape;
    require(operands[1].type.shape == shape, "the target must have the input's shape, ", shape);
    return reduction.resultShape(shape);
  }

  // The kernels compute in the stored type, so every step rounds.
  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    const double* x = node.values(0).data();
    const double* target = node.values(1).data();
    const bool reduces = !reduction.isNone();
    ExpectedTensor squares;
    if (reduces) squares.reset(node.type().elements());
    (reduces ? squares : out).setEach(node.precision, [&](Index i, const Precision& p) {
      const Bounded difference = roundedToDType(p.exact(x[i]) - p.exact(target[i]));
      return roundedToDTypeIf(reduces, difference * difference);
    });
    if (!reduces) return;
    const Sum sum = squares.sum();
    const Bounded total = sum.total(node.precision);
    out.set(0, reduction.isMean() ? total / node.precision.exact(sum.terms) : total);
  }

  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    const double* own = node.values(operand).data();
    const double* other = node.values(1 - operand).data();
    const Broadcast cotangent(node.cotangent->values, node.resultType.shape, node.type().shape);
    const double* g = cotangent.data();
    const double factor = reduction.isMean() ? 2 / static_cast<double>(out.size()) : 2;
    out.setEach(node.precision, [&](Index i, const Precision& p) {
      const Bounded difference = roundedToDType(p.exact(own[i]) - p.exact(other[i]));
      return roundedToDType(roundedToDType(p.scalar(factor)) * difference) * p.exact(g[i]);
    });
  }
};

const bool kRegistered = registerOp<MseLoss>(
    {.name = "mse_loss",
     .family = "loss",
     .core = true,
     .minOperands = 2,
     .operands = {"input", "target"},
     .variants = kOut,
     .python = "F.mse_loss",
     .backward = {"mse_loss_backward", {"grad_output", "self", "target", "reduction"}}});

}  // namespace
}  // namespace opdrift
