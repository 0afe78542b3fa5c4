// Losses that Python composes of other operators.

#include "core/ops/support/loss.h"

namespace opdrift {
namespace {

struct Gaussian : Loss {
  void lower(CallBuilder& calls) const override {
    const TensorRef logVariance = calls({"log", {{"self", From{"var"}}}});
    TensorRef terms = calls({"sub.Tensor", {"self", {"other", From{"target"}}}});
    terms = calls({"pow.Tensor_Scalar", {{"self", terms}, {"exponent", 2}}});
    terms = calls({"div.Tensor", {{"self", terms}, {"other", From{"var"}}}});
    terms = calls({"add.Tensor", {{"self", logVariance}, {"other", terms}}});
    reduce(calls, calls({"mul.Scalar", {{"self", terms}, {"other", 0.5}}}));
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

  void lower(CallBuilder& calls) const override {
    const TensorRef target = calls.operands()[1];
    const TensorRef present =
        calls({"mul.Tensor", {{"self", target}, {"other", calls({"log_sigmoid", {"self"}})}}});
    const TensorRef rest = calls({"rsub.Scalar", {{"self", target}, {"other", 1}}});
    const TensorRef negated = calls({"log_sigmoid", {{"self", calls({"neg", {"self"}})}}});
    const TensorRef absent = calls({"mul.Tensor", {{"self", rest}, {"other", negated}}});
    TensorRef terms = calls({"add.Tensor", {{"self", present}, {"other", absent}}});
    terms = calls({"neg", {{"self", terms}}});
    terms = calls({"sum.dim_IntList", {{"self", terms}, {"dim", Shape{1}}}});
    reduce(calls, calls({"div.Scalar", {{"self", terms}, {"other", classes}}}));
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
                          .python = "F.gaussian_nll_loss"}),
    registerOp<MultilabelSoftMargin>({.name = "multilabel_soft_margin_loss",
                                      .family = "loss",
                                      .self = {.minRank = 2, .maxRank = 2, .mayBeEmpty = false},
                                      .minOperands = 2,
                                      .operands = {"input", "target"},
                                      .roles = {Role::same, Role::constant},
                                      .python = "F.multilabel_soft_margin_loss"}),
};

}  // namespace
}  // namespace opdrift
