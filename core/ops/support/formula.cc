#include "core/ops/support/formula.h"

namespace opdrift {

Inputs Formula::inputsOf(const Evaluation& node, Tape& tape, bool inBackward) const {
  Inputs in{node, tape, {}, inBackward};
  for (const HostTensor* tensor : node.operands) {
    Differentiables& reals = in.operands.emplace_back();
    reals.reserve(tensor->values.size());
    for (const double value : tensor->values) {
      const Differentiable real = tape.exact(value).withIf(
          inBackward ? !std::isfinite(value) : isConventional(value), uncertain::kConvention);
      reals.push_back(inBackward ? tape.variable(real.bounded.withIf(isHuge(value, node.precision),
                                                                     uncertain::kOverflowInside))
                                 : real);
    }
  }
  return in;
}

void Formula::forward(const Evaluation& node, ExpectedTensor& out) const {
  Tape tape(node.precision,
            stores_ == IntermediateRounding::always ||
                (stores_ == IntermediateRounding::inBackwardAndOnCuda && node.precision.cuda));
  for (Index i = 0; const Differentiable& result : evaluate(inputsOf(node, tape, false)))
    out.set(i++, result.bounded);
}

void Formula::backward(const Evaluation& node, int operand, ExpectedTensor& out) const {
  const std::vector<Bounded>& gradients = node.remembered([&] {
    Tape tape(node.precision, stores_ != IntermediateRounding::never);
    const Differentiables results = evaluate(inputsOf(node, tape, true));
    std::vector<Bounded> all = tape.gradients(results, node.cotangent->values, sumsInPlace());
    for (Bounded& gradient : all)
      gradient = gradient.withIf(results.size() != node.cotangent->values.size(),
                                 uncertain::kIllConditioned);
    return all;
  });
  // The operands are the first variables on the tape.
  Index first = 0;
  for (int k = 0; k < operand; ++k) first += node.type(k).elements();
  const Precision& p = node.precision;
  // A kernel may multiply the cotangent or the result into elements that have no part in them.
  const auto isFinite = [](double value) { return std::isfinite(value); };
  const bool spreads = !std::ranges::all_of(node.cotangent->values, isFinite) ||
                       !std::ranges::all_of(node.result->values, isFinite);
  // It may take the cotangent in last, after another factor has underflowed.
  const double steepest = std::max(1.0, largestFinite(node.cotangent->values));
  const double underflow = kStepRoundoffs * steepest * std::max(p.storeTiny, p.workTiny);
  // And it may divide by a count or a deviation last, after the rest has overflowed.
  const auto lastDivisor = static_cast<double>(std::max<Index>(node.type().elements(), 256));
  for (Index i = 0; i < out.size(); ++i) {
    Bounded gradient = gradients[first + i].withIf(!std::isfinite(node.values(operand)[i]),
                                                   uncertain::kConvention);
    gradient.error += underflow;
    const bool mayOverflow =
        (std::abs(gradient.value) + gradient.error) * lastDivisor > p.storeLargest;
    out.set(i, gradient.withIf(spreads || mayOverflow, uncertain::kMayBeNonFinite));
  }
}

}  // namespace opdrift
