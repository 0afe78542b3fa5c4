#include "core/ops/kits/binary.h"
#include "core/ops/kits/reduction.h"

namespace opdrift {
namespace {

struct MseLoss : Operation {
  Reduction reduction;

  Fields fields() override { return {reduction.field()}; }

  void draw(Draft& draft) override {
    reduction.draw(draft.dice);
    draft.requests.push_back({draft.subject.shape});
  }

  Shape resultShape(Operands operands) const override {
    const Shape& shape = operands[0].type.shape;
    require(operands[1].type.shape == shape, "the target must have the input's shape, ", shape);
    return reduction.resultShape(shape);
  }

  AtenCall aten(int /*operands*/) const override {
    return {"mse_loss", {tensor(0), tensor(1), reduction.code()}};
  }
  std::string python(Names operands) const override {
    return PythonCall("F.mse_loss", operands).with("reduction", reduction.name(), "mean");
  }

  std::string jittor(Names names, Operands /*operands*/) const override {
    if (reduction.isNone()) return {};
    return PythonCall("nn.mse_loss", names).with("reduction", reduction.name(), "mean");
  }

  // The kernels compute in the stored type, so every step rounds.
  void forward(const Evaluation& node, Estimate& out) const override {
    const double* x = node.values(0).data();
    const double* target = node.values(1).data();
    const bool reduces = !reduction.isNone();
    Estimate squares;
    if (reduces) squares.reset(node.type().elements());
    (reduces ? squares : out).setEach(node.precision, [&](Index i, const Precision& p) {
      const Approx difference = stored(p.exact(x[i]) - p.exact(target[i]));
      return storedIf(reduces, difference * difference);
    });
    if (!reduces) return;
    const Sum sum = squares.sum();
    const Approx total = sum.total(node.precision);
    out.set(0, reduction.isMean() ? total / node.precision.exact(sum.terms) : total);
  }

  void backward(const Evaluation& node, int operand, Estimate& out) const override {
    const double* own = node.values(operand).data();
    const double* other = node.values(1 - operand).data();
    const Broadcast cotangent(node.cotangent->values, node.resultType.shape, node.type().shape);
    const double* g = cotangent.data();
    const double factor = reduction.isMean() ? 2 / static_cast<double>(out.size()) : 2;
    out.setEach(node.precision, [&](Index i, const Precision& p) {
      const Approx difference = stored(p.exact(own[i]) - p.exact(other[i]));
      return stored(stored(p.scalar(factor)) * difference) * p.exact(g[i]);
    });
  }
};

const bool kEnrolled = enroll<MseLoss>({.name = "mse_loss",
                                        .family = "loss",
                                        .core = true,
                                        .leastOperands = 2,
                                        .operands = {"input", "target"},
                                        .forms = kOut,
                                        .backward = "mse_loss_backward g 0 1 reduction"});

}  // namespace
}  // namespace opdrift
