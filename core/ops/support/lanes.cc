#include "core/ops/support/lanes.h"

#include <algorithm>

#include "core/numerics/exponential.h"

namespace opdrift {

std::vector<Lane> lanesOf(const TensorType& type, int axis) {
  if (type.rank() == 0) return {{0, 1, 1}};
  const std::span shape(type.shape);
  const Index outer = product(shape.first(axis));
  const Index inner = product(shape.subspan(axis + 1));
  std::vector<Lane> lanes;
  lanes.reserve(outer * inner);
  for (Index block = 0; block < outer; ++block) {
    for (Index i = 0; i < inner; ++i) {
      lanes.push_back({block * shape[axis] * inner + i, inner, shape[axis]});
    }
  }
  return lanes;
}

ExpectedTensor sumAlong(const std::vector<Lane>& lanes, const ExpectedTensor& terms,
                        const Precision& p) {
  ExpectedTensor totals;
  totals.reset(terms.size());
  for (const Lane& lane : lanes) {
    Sum sum;
    for (Index k = 0; k < lane.length; ++k) sum.add(terms.at(lane[k], p));
    const Bounded total = sum.total(p);
    for (Index k = 0; k < lane.length; ++k) totals.set(lane[k], total);
  }
  return totals;
}

Normaliser::Normaliser(const Values& values, const std::vector<Lane>& lanes)
    : largest(values.size()), powers(values.size()), sum(values.size()) {
  for (const Lane& lane : lanes) {
    double most = -HUGE_VAL;
    for (Index k = 0; k < lane.length; ++k) most = std::max(most, values[lane[k]]);
    for (Index k = 0; k < lane.length; ++k) largest[lane[k]] = most;
  }
  vectorized([&] {
    for (std::size_t i = 0; i < values.size(); ++i)
      powers[i] = Exponential(values[i] - largest[i]).exp();
  });
  for (const Lane& lane : lanes) {
    double total = 0;
    for (Index k = 0; k < lane.length; ++k) total += powers[lane[k]];
    for (Index k = 0; k < lane.length; ++k) sum[lane[k]] = total;
  }
}

void logSoftmax(const Evaluation& node, const std::vector<Lane>& lanes,
                const Normaliser& normaliser, bool isLastAxis, ExpectedTensor& out) {
  if (lanes.empty()) return;
  Values logSums(out.size());
  for (const Lane& lane : lanes) {
    const double logSum = lane.length > 0 ? std::log(normaliser.sum[lane[0]]) : 0;
    for (Index k = 0; k < lane.length; ++k) logSums[lane[k]] = logSum;
  }
  const double roundoffs = kFunctionRoundoffs + static_cast<double>(lanes[0].length);
  // Over the last axis the CPU kernel keeps the sum, and then its logarithm, in the stored type.
  // Maintainers have not called that a bug, so only --strict does.
  const bool roundsSum = node.precision.half && isLastAxis && !node.precision.strict;
  const double* x = node.values().data();
  out.setEach(node.precision, [&](Index i, const Precision& p) {
    const Bounded shifted = p.exact(x[i]) - p.exact(normaliser.largest[i]);
    const double value = shifted.value - logSums[i];
    const double rounding = 2 * p.storeRoundoff * (1 + logSums[i]);
    const double error =
        roundoffs * p.workRoundoff * (1 + std::abs(value)) + (roundsSum ? rounding : 0);
    const bool sumOverflows = normaliser.sum[i] > p.storeLargest;
    return Bounded{value, std::isfinite(value) ? error : 0, shifted.uncertainties, &p}.withIf(
        roundsSum && sumOverflows, uncertain::kOverflowInside);
  });
}

}  // namespace opdrift
