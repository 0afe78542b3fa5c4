#include "core/ops/support/indices.h"
#include "core/ops/support/loss.h"

namespace opdrift {
namespace {

// The blank is class 0.
struct CtcLoss : Loss {
  Shape inputLengths;
  Shape targetLengths;
  bool zeroInfinity = false;

  Fields ownFields() override {
    return {{"input_lengths", &inputLengths, true},
            {"target_lengths", &targetLengths, true},
            {"zero_infinity", &zeroInfinity}};
  }

  void drawOwn(SampleContext& context) override {
    Rng& rng = context.rng;
    const Index steps = context.self.size(0);
    const Index longest = rng.length(std::min<Index>(steps, 12));
    const auto last = static_cast<double>(context.self.size(2) - 1);
    for (Index sample = 0; sample < context.self.size(1); ++sample) {
      inputLengths.push_back(rng.oneOf({steps, steps, rng.between(0, steps)}));
      targetLengths.push_back(last > 0 ? rng.between(0, std::min(longest, inputLengths.back()))
                                       : 0);
    }
    zeroInfinity = rng.chance(0.3);
    context.operandSpecs.push_back({{context.self.size(1), longest},
                                    OperandSpec::Kind::givenIndices,
                                    0,
                                    {},
                                    {FillKind::integers, {std::min(last, 1.0), last}}});
  }

  Shape termsShape(Operands operands) const override {
    const TensorType& input = operands[0].type;
    const TensorType& targets = operands[1].type;
    const Index batch = input.size(1);
    require(targets.rank() == 2 && targets.size(0) == batch && std::ssize(inputLengths) == batch &&
                std::ssize(targetLengths) == batch,
            "the targets and both lengths must have one entry for each sample");
    checkIndices("target", operands[1], input.size(2));
    const Values classes = materialize(operands[1].input->contents, targets).values;
    for (Index sample = 0; sample < batch; ++sample) {
      const Index length = targetLengths[sample];
      require(inputLengths[sample] >= 0 && inputLengths[sample] <= input.size(0) && length >= 0 &&
                  length <= targets.size(1),
              "a length is negative, or longer than its tensor");
      const auto first = classes.begin() + sample * targets.size(1);
      require(std::count(first, first + length, 0.0) == 0, "a target holds the blank");
    }
    return {batch};
  }

  double work(Operands operands, const TensorType& /*result*/) const override {
    return 20 * kFormulaWork *
           static_cast<double>(operands[0].type.size(0) *
                               (operands[1].type.elements() + operands[0].type.size(1)));
  }

  // The sum over alignments, by the usual recurrence on the target with blanks between.
  Differentiable lossOf(const Inputs& in, Index sample) const {
    Shape labels(2 * targetLengths[sample] + 1);
    for (Index k = 0; k < targetLengths[sample]; ++k)
      labels[2 * k + 1] = static_cast<Index>(in[1][sample * in.type(1).size(1) + k].value());
    std::vector<std::optional<Differentiable>> reached(labels.size());
    reached[0] = in.tape.exact(0);
    const auto joined = [&](Index state, Index ways) -> std::optional<Differentiable> {
      Differentiables paths;
      for (Index from = std::max<Index>(state - ways + 1, 0); from <= state; ++from) {
        if (reached[from]) paths.push_back(*reached[from]);
      }
      return paths.empty() ? std::nullopt : std::optional(logSumExp(in.tape, paths));
    };
    for (Index step = 0; step < inputLengths[sample]; ++step) {
      const Differentiable* row = &in[0][(step * in.type().size(1) + sample) * in.type().size(2)];
      for (Index state = std::ssize(labels) - 1; state >= 0; --state) {
        const std::optional<Differentiable> before =
            joined(state, state > 1 && labels[state] != labels[state - 2] ? 3 : 2);
        reached[state] = before ? std::optional(*before + row[labels[state]]) : std::nullopt;
      }
    }
    const std::optional<Differentiable> total = joined(std::ssize(labels) - 1, 2);
    const bool isPlain = std::ranges::all_of(
        in[0], [](const Differentiable& x) { return std::abs(x.value()) < 1e30; });
    if (total && in.inBackward && !in.node.precision.strict)
      return probabilitiesOf(in, sample) - *total;
    return (total ? -*total : in.tape.exact(zeroInfinity ? 0 : HUGE_VAL))
        .withIf(!isPlain, uncertain::kConvention);
  }

  // PyTorch's gradient has this sum's too, which is zero once it has gone back through a
  // log_softmax. Whether it should is disputed.
  Differentiable probabilitiesOf(const Inputs& in, Index sample) const {
    Differentiables all;
    for (Index step = 0; step < inputLengths[sample]; ++step) {
      const Index first = (step * in.type().size(1) + sample) * in.type().size(2);
      for (Index k = 0; k < in.type().size(2); ++k) all.push_back(exp(in[0][first + k]));
    }
    return sum(in.tape, all);
  }

  // A target that no alignment gives has no gradient, unless zero_infinity says that it is zero.
  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    Loss::backward(node, operand, out);
    const auto isFinite = [](double value) { return std::isfinite(value); };
    const auto isPlain = [](double value) { return std::abs(value) < 1e30; };
    if (!std::ranges::all_of(node.result->values, isFinite) ||
        !std::ranges::all_of(node.values(), isPlain))
      std::ranges::fill(out.uncertainties, uncertain::kConvention);
  }

  Differentiables terms(const Inputs& in) const override {
    Differentiables all(inputLengths.size());
    for (Index sample = 0; sample < std::ssize(all); ++sample) {
      all[sample] = lossOf(in, sample);
      if (reduction().isMean())
        all[sample] = all[sample] / static_cast<double>(std::max<Index>(targetLengths[sample], 1));
    }
    return all;
  }
};

const bool kRegistered =
    registerOp<CtcLoss>({.name = "ctc_loss",
                         .family = "loss",
                         .self = {.minRank = 3, .maxRank = 3, .mayBeEmpty = false},
                         .minOperands = 2,
                         .operands = {"log_probs", "targets"},
                         .roles = {Role::same, Role::index},
                         .aten = {"ctc_loss.IntList",
                                  {{"log_probs", From{"self"}},
                                   "targets",
                                   "input_lengths",
                                   "target_lengths",
                                   {"blank", 0},
                                   "reduction",
                                   "zero_infinity"}},
                         .python = "F.ctc_loss"});

}  // namespace
}  // namespace opdrift
