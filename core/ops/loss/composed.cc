// Losses that Python composes of other operators.

#include "core/ops/spelling.h"
#include "core/ops/support/loss.h"

namespace opdrift {
namespace {

struct Gaussian : Loss {
  AtenCall aten(int operands) const override {
    return spell(withReduction(definition->aten), *this, operands);
  }

  void drawOwn(SampleContext& context) override {
    const Fill variance{FillKind::uniform, {0.001, context.rng.oneOf({0.01, 4.0, 1000.0})}};
    context.operandSpecs = {{context.self.shape},
                            {context.self.shape, OperandSpec::Kind::given, 0, {}, variance}};
  }

  Shape termsShape(Operands operands) const override {
    checkShapes(operands, operands[0].type.shape);
    checkValues("var must be an input of 0.00001 or more, which Python does not clamp", operands[2],
                [](double x) { return x >= 1e-5; });
    return operands[0].type.shape;
  }

  Differentiables terms(const Inputs& in) const override {
    Differentiables all(in[0].size());
    for (std::size_t i = 0; i < all.size(); ++i)
      all[i] = 0.5 * (log(in[2][i]) + square(in[0][i] - in[1][i]) / in[2][i]);
    return all;
  }
};

// It sums each row and then divides, so float16 overflows where a mean would not.
struct MultilabelSoftMargin : Loss {
  mutable Index classes = 1;  // Noted when the node is checked.

  AtenCall aten(int operands) const override {
    return spell(withReduction(strCat(definition->aten, "; div.Scalar $8 #", classes)), *this,
                 operands);
  }

  void drawOwn(SampleContext& context) override {
    context.operandSpecs.push_back(
        {context.self.shape, OperandSpec::Kind::given, 0, {}, {FillKind::integers, {0, 1}}});
  }

  Shape termsShape(Operands operands) const override {
    checkShapes(operands, operands[0].type.shape);
    classes = operands[0].type.size(1);
    return {operands[0].type.size(0)};
  }

  Differentiables terms(const Inputs& in) const override {
    const auto softplus = [&](const Differentiable& x) {
      return logSumExp(in.tape, std::array{x.exact(0), x});
    };
    Differentiables all;
    for (Index i = 0; i < std::ssize(in[0]);) {
      Differentiables row;
      for (; std::ssize(row) < in.type().size(1); ++i)
        row.push_back(in[1][i] * softplus(-in[0][i]) + (1 - in[1][i]) * softplus(in[0][i]));
      all.push_back(mean(in.tape, row));
    }
    return all;
  }
};

const std::array kRegistered{
    registerOp<Gaussian>({.name = "gaussian_nll_loss",
                          .family = "loss",
                          .minOperands = 3,
                          .operands = {"input", "target", "var"},
                          .aten =
                              "log 2; sub.Tensor 0 1; pow.Tensor_Scalar $1 #2; div.Tensor $2 2; "
                              "add.Tensor $0 $3; mul.Scalar $4 #0.5",
                          .python = "F.gaussian_nll_loss"}),
    registerOp<MultilabelSoftMargin>(
        {.name = "multilabel_soft_margin_loss",
         .family = "loss",
         .self = {.minRank = 2, .maxRank = 2, .mayBeEmpty = false},
         .minOperands = 2,
         .operands = {"input", "target"},
         .roles = "sw",
         .aten = "log_sigmoid 0; mul.Tensor 1 $0; rsub.Scalar 1 #1; neg 0; log_sigmoid $3; "
                 "mul.Tensor $2 $4; add.Tensor $1 $5; neg $6; sum.dim_IntList $7 #[1]",
         .python = "F.multilabel_soft_margin_loss"}),
};

}  // namespace
}  // namespace opdrift
