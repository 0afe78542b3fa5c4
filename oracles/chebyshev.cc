#include "oracles/chebyshev.h"

#include <algorithm>
#include <bit>
#include <optional>

namespace opdrift {
namespace {

UncertaintyFlags skipReasonsAt(const ExpectedTensor& expected, Index i,
                               const Precision& precision) {
  UncertaintyFlags skipReasons = uncertain::kSkipReasons;
  // --strict reports an overflow on the way, provided that the reference escaped it.
  if (precision.strict && std::isfinite(expected.value[i] + expected.error[i])) {
    skipReasons -= uncertain::kOverflowInside;
  }
  return expected.uncertainties[i] & skipReasons;
}

bool nonFiniteAgrees(double value, double actual, double bound, UncertaintyFlags uncertainties,
                     const Precision& p) {
  if (std::isnan(value) || std::isnan(actual)) return false;
  // Finite or infinite, where the bound spans the largest finite number.
  if (std::isinf(actual)) return std::copysign(1, actual) * value + bound >= p.storeLargest;
  const double nearLimit = p.storeLargest * (1 - kFunctionRoundoffs * p.workRoundoff);
  return (uncertainties & uncertain::kAtLimit) != 0 &&
         std::copysign(1, value) * actual >= nearLimit;
}

// The usual case, in vector code: each element equals the reference, or is within a finite bound.
std::optional<double> distanceIfPlain(const ExpectedTensor& expected, const Values& actual,
                                      const Precision& precision) {
  return vectorized([&, p = precision]() -> std::optional<double> {
    // Distances are not negative, so their bits are ordered as they are, with NaN last.
    std::int64_t farthest = 0;
    UncertaintyFlags uncertainties = 0;
    const double allowed = expected.exact ? 0 : 1;
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const double value = expected.value[i];
      const double distance =
          std::abs((actual[i] - value) / (allowed * p.bound(value, expected.error[i])));
      const std::int64_t mask = sameValue(actual[i], value) ? 0 : -1;
      farthest = std::max(farthest, std::bit_cast<std::int64_t>(distance) & mask);
      uncertainties |= expected.uncertainties[i];
    }
    const auto distance = std::bit_cast<double>(farthest);
    return distance <= 1 &&
                   (uncertainties & (uncertain::kSkipReasons | uncertain::kRoundedOnReading)) == 0
               ? std::optional(distance)
               : std::nullopt;
  });
}

// A value this far below its bound is the reference's own rounding of a zero.
bool wouldPassZeros(const ExpectedTensor& expected, const Precision& precision) {
  bool hasValue = false;
  for (Index i = 0; i < expected.size(); ++i) {
    const double size = std::abs(expected.value[i]);
    if (size == 0) continue;
    const double bound = boundAt(expected, i, precision);
    if (!(size <= bound)) return false;
    hasValue = hasValue ||
               (size > 0x1p-20 * bound && size > 2 * (precision.storeTiny + precision.workTiny));
  }
  return hasValue;
}

}  // namespace

double boundAt(const ExpectedTensor& expected, Index i, const Precision& precision) {
  if (expected.exact || !std::isfinite(expected.value[i])) return 0;
  if (expected.integral && std::abs(expected.value[i]) * precision.storeRoundoff < 1)
    return expected.error[i];
  return precision.bound(expected.value[i], expected.error[i]);
}

double distanceAt(const ExpectedTensor& expected, Index i, double actual,
                  const Precision& precision) {
  if (skipReasonsAt(expected, i, precision) != 0) return NAN;
  const double value = expected.value[i];
  const UncertaintyFlags uncertainties = expected.uncertainties[i];
  if (sameValue(value, actual))
    return (uncertainties & uncertain::kRoundedOnReading) != 0 ? NAN : 0;
  const double bound = boundAt(expected, i, precision);
  if (std::isfinite(value) && std::isfinite(actual)) return std::abs(actual - value) / bound;
  if (!expected.exact && nonFiniteAgrees(value, actual, bound, uncertainties, precision)) return 0;
  const bool isExcused = !expected.exact && (uncertainties & uncertain::kMayBeNonFinite) != 0 &&
                         !std::isfinite(actual);
  return isExcused ? NAN : HUGE_VAL;
}

Comparison compare(const ExpectedTensor& expected, const Values& actual,
                   const Precision& precision) {
  if (actual.empty()) return {};
  Comparison comparison{.isBlind = wouldPassZeros(expected, precision)};
  if (const auto distance =
          expected.integral ? std::nullopt : distanceIfPlain(expected, actual, precision)) {
    comparison.distance = *distance;
    return comparison;
  }
  for (Index i = 0; i < std::ssize(actual); ++i) {
    const double distance = distanceAt(expected, i, actual[i], precision);
    if (std::isnan(distance)) {
      ++comparison.excused;
      comparison.skipReasons |=
          skipReasonsAt(expected, i, precision) |
          (expected.uncertainties[i] & (uncertain::kMayBeNonFinite | uncertain::kRoundedOnReading));
    }
    if (distance > 1) ++comparison.wrong;
    if (distance > comparison.distance) {
      comparison.distance = distance;
      comparison.worst = i;
    }
  }
  return comparison;
}

PlainDistance plainDistance(const Values& a, const Values& b) {
  PlainDistance result;
  for (Index i = 0; i < std::ssize(a); ++i) {
    if (sameValue(a[i], b[i])) continue;
    const double distance = std::isnan(a[i] - b[i]) ? HUGE_VAL : std::abs(a[i] - b[i]);
    if (distance > result.distance) result = {distance, i};
  }
  return result;
}

}  // namespace opdrift
