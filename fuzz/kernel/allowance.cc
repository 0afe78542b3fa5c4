#include "fuzz/kernel/allowance.h"

#include <algorithm>

namespace opdrift::kernel {
namespace {

// What any formula is allowed, as one that differs from the reference's may round a value the size
// of the largest result, or of one, on its way to a small result.
double floorOf(const Reference& reference, double largest, const Precision& precision) {
  return (2 * precision.storeRoundoff + 2 * kStepRoundoffs * precision.workRoundoff) *
             std::min(largest, precision.storeLargest) +
         kStepRoundoffs * precision.workRoundoff * std::min(reference.operandScale, 1.0);
}

}  // namespace

Judgement judge(const Reference& reference, std::span<const double> actual) {
  const Precision precision(reference.dtype, false, false);
  const bool isRounded = isFloat(reference.dtype);
  double largest = 0;
  for (const double value : reference.values) largest = std::max(largest, finiteSize(value));
  const double floor = isRounded ? floorOf(reference, largest, precision) : 0;
  // So near the end of the range, a step on the way may leave it.
  const bool mayOverflow = isRounded && largest > precision.storeLargest / 16;
  ExpectedTensor expected;
  expected.reset(std::ssize(actual));
  for (Index i = 0; i < expected.size(); ++i) {
    const double value = reference.values[i];
    const double spread = reference.spread.empty() ? 0 : reference.spread[i];
    const bool isOutOfRange = std::isfinite(value)
                                  ? isRounded && std::abs(value) > precision.storeLargest
                                  : !reference.judgesNonFinite;
    const bool isUnknown = std::isnan(spread) && (std::isfinite(value) || isOutOfRange);
    expected.set(i, {value, floor + finiteSize(spread),
                     (isOutOfRange || isUnknown ? uncertain::kIllConditioned : 0) |
                         (mayOverflow ? uncertain::kMayBeNonFinite : 0)});
  }
  const Comparison comparison = compare(expected, {actual.begin(), actual.end()}, precision);
  return {comparison, actual.empty() ? 0 : boundAt(expected, comparison.worst, precision)};
}

}  // namespace opdrift::kernel
