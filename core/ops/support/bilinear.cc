#include "core/ops/support/bilinear.h"

#include <cfloat>

#include "core/ops/support/binary.h"
#include "core/ops/support/matmul.h"

namespace opdrift {
namespace {

// The range in which a factor keeps its value, whether or not alpha goes into it.
struct SafeRange {
  bool scales;
  double least;
  double most;
};

void addTerm(const Precision& p, double a, double b, SafeRange range, Sum& sum) {
  if (std::isfinite(a) && std::isfinite(b)) {
    const bool overflows = std::isinf(a * b) || std::max(std::abs(a), std::abs(b)) > range.most;
    return sum.add({a * b, range.least * std::abs(a) + range.least * std::abs(b),
                    overflows ? uncertain::kOverflowInside : 0});
  }
  addNonFiniteTerm(p, std::isfinite(a) ? b : a, std::isfinite(a) ? a : b, sum);
  // Scaled by alpha, the finite factor may become 0.
  if (range.scales && std::min(std::abs(a), std::abs(b)) <= range.least)
    sum.uncertainties |= uncertain::kMayBeNonFinite;
  ++sum.terms;
}

// cuDNN's source is closed, so the two factors are estimates.
void allowForTransforms(const Values& a, const Values& b, const Precision& p,
                        std::vector<Sum>& sums) {
  const double left = largestFinite(a);
  const double right = largestFinite(b);
  double terms = 1;
  for (const Sum& sum : sums) terms = std::max(terms, sum.terms);
  const double slack = (p.half ? 8 : 256) * p.storeRoundoff * std::sqrt(terms) * left * right;
  const bool overflows = std::max({left * right, left, right}) * 256 > p.storeLargest;
  for (Sum& sum : sums) {
    sum.error += finiteSize(slack);
    sum.uncertainties |= overflows ? uncertain::kOverflowInside : 0;
  }
}

}  // namespace

Terms Bilinear::termsOf(int target, const Evaluation& node, const Parts& parts) {
  const std::array factors{-1, parts.left, parts.right};
  Terms terms = node.termsOf({factors[(target + 1) % 3], factors[(target + 2) % 3]}, INT32_MAX);
  // alpha may go into a factor.
  terms.areIntegral = terms.areIntegral && parts.alpha == 1;
  return terms;
}

std::vector<Sum> Bilinear::sumsInto(int target, const Evaluation& node, const Parts& parts,
                                    Index size) const {
  const std::array values{target == 0 ? nullptr : &node.cotangent->values, &node.values(parts.left),
                          &node.values(parts.right)};
  const int first = (target + 1) % 3;
  const int second = (target + 2) % 3;
  std::vector<Sum> sums(size);
  // alpha may go into either factor, which can then underflow or overflow.
  const bool scales = parts.alpha != 1 && parts.alpha != 0;
  // In float64 the quotient may itself underflow.
  const double lostByScaling =
      std::max(node.precision.storeTiny / std::abs(parts.alpha), DBL_TRUE_MIN);
  const double flushed = flushedBelow(node.precision) + (scales ? lostByScaling : 0);
  const double largest = scales ? node.precision.storeLargest / std::abs(parts.alpha) : HUGE_VAL;
  forEachRun(node, [&](const Run& run) {
    for (Index k = 0; k < run.count; ++k) {
      const double a = (*values[first])[run.first[first] + k * run.steps[first]];
      const double b = (*values[second])[run.first[second] + k * run.steps[second]];
      addTerm(node.precision, a, b, {scales, flushed, largest},
              sums[run.first[target] + k * run.steps[target]]);
    }
  });
  // It may go into a partial sum too, before other terms cancel that.
  for (Sum& sum : sums)
    sum.uncertainties |= sum.magnitude > largest ? uncertain::kOverflowInside : 0;
  if (parts.pads && !(allFinite(*values[first]) && allFinite(*values[second]))) {
    for (Sum& sum : sums) sum.uncertainties |= uncertain::kMayBeNonFinite;
  }
  if (parts.transforms) allowForTransforms(*values[first], *values[second], node.precision, sums);
  return sums;
}

namespace {

// A kernel may scale each term, the sum or a factor, and with a scale of 0 may read nothing.
Bounded scaled(double by, const Bounded& a) {
  if (by == 1) return a;
  const Bounded result = roundedToDType(weighted(roundedToDType(a.precision->scalar(by)), a));
  return result.withIf(by == 0, a.uncertainties & uncertain::kMayBeNonFinite);
}

}  // namespace

void Bilinear::forward(const Evaluation& node, ExpectedTensor& out) const {
  const Precision& p = node.precision;
  const Parts parts = partsOf(node);
  const std::vector<Sum> sums = sumsInto(0, node, parts, out.size());
  const Terms terms = termsOf(0, node, parts);
  if (parts.bias < 0) return setTotals(p, sums, out, {.more = parts.roundings[0]}, terms);
  const Broadcast bias(node.values(parts.bias), parts.biasShape, node.resultType.shape);
  for (Index i = 0; i < out.size(); ++i) {
    // The bias may be any term of the sum, and the product may be stored before it is added.
    const Bounded shift = scaled(parts.beta, p.exact(bias.data()[i]));
    Sum sum;
    sum.add(scaled(parts.alpha, roundedToDType(sums[i].total(p, parts.roundings[0],
                                                             {.areCentred = terms.areCentred}))));
    sum.add(shift);
    sum.error += sums[i].terms * p.workRoundoff * finiteSize(shift.value);
    // So it may overflow with terms that later cancel, or that an infinite one hides.
    const double reach = std::abs(parts.alpha) * sums[i].magnitude + finiteSize(shift.value);
    const double limit = parts.roundings[0] > 0 ? p.storeLargest : p.workLargest;
    out.set(i, sum.total(p).withIf(reach + sum.error > limit, uncertain::kOverflowInside));
  }
}

void Bilinear::backward(const Evaluation& node, int operand, ExpectedTensor& out) const {
  const Parts parts = partsOf(node);
  if (operand == parts.bias) {
    const auto termAt = [&](Index i, const Precision& p) {
      return scaled(parts.beta, p.exact(node.cotangent->values[i]));
    };
    ExpectedTensor terms;
    terms.reset(node.resultType.elements());
    terms.setEach(node.precision, termAt);
    return sumOverBroadcast(node.precision, terms, parts.biasShape, node.resultType.shape, out,
                            parts.roundings[3],
                            parts.beta == 1 ? node.termsOf({-1}, terms.size()) : Terms{});
  }
  const int target = operand == parts.left ? 1 : 2;
  std::vector<Sum> sums = sumsInto(target, node, parts, out.size());
  // Where an operand is broadcast, each of its products is stored before they are summed.
  for (Sum& sum : sums) sum.error += sum.terms * node.precision.storeTiny;
  const Terms terms = termsOf(target, node, parts);
  const double roundings = 1 + parts.roundings[target];
  for (Index i = 0; i < out.size(); ++i)
    out.set(i, scaled(parts.alpha, sums[i].total(node.precision, roundings, terms)));
}

}  // namespace opdrift
