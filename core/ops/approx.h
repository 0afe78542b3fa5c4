// Float64 arithmetic that carries a bound on what a kernel may get for the same formula.
// docs/judging.md explains the model.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/ir/simd.h"
#include "core/ir/tensor.h"

namespace opdrift {

// As wide as a double, so that both share the lanes of vector code.
using Doubts = std::uint64_t;

namespace doubt {
// Something non-finite met a weight that may be zero. A kernel may multiply it, or skip it.
inline constexpr Doubts kMayBeNonFinite = 1;
// The last step itself may overflow. That is a right answer, unless another step follows.
inline constexpr Doubts kAtLimit = 2;
// The rest make an element not comparable.
inline constexpr Doubts kOverflowInside = 4;
inline constexpr Doubts kIllConditioned = 8;
inline constexpr Doubts kAmbiguous = 16;
inline constexpr Doubts kConvention = 32;
inline constexpr Doubts kPastExact = 64;
// An int64 that reading back has rounded. Another value is wrong, and an equal one is unproven.
inline constexpr Doubts kRoundedOnReading = 128;
inline constexpr Doubts kExcuses =
    kOverflowInside | kIllConditioned | kAmbiguous | kConvention | kPastExact;
}  // namespace doubt

struct Approx;

// How one backend computes in one dtype.
struct Precision {
  Precision(DType dtype, bool onCuda, bool isStrict);

  // Allows for arithmetic in that dtype too.
  void coarsen(DType other);

  Approx exact(double value) const;
  // An attribute, which the kernel may round to the working type first.
  Approx scalar(double value) const;
  // The bound of a finished result: its error, and its rounding to the stored type.
  double bound(double value, double error) const {
    return error + 2 * storeRoundoff * std::abs(value) + workTiny + storeTiny;
  }

  DType dtype;
  bool half;
  bool cuda;
  bool strict;
  double workRoundoff;
  double workLargest;
  double workTiny;
  double storeRoundoff;
  double storeLargest;
  double storeTiny;
};

// Below this, the worst case of a sum is as good as any other bound.
inline constexpr double kLongSum = 32;

// Roundoffs allowed for one arithmetic step, and for a maths function or the start of a sum.
inline constexpr double kStepRoundoffs = 4;
inline constexpr double kFunctionRoundoffs = 16;

inline double finiteSize(double value) { return std::isfinite(value) ? std::abs(value) : 0; }

struct Approx {
  double value = 0;
  double error = 0;
  Doubts doubts = 0;
  const Precision* precision = nullptr;

  bool mayBeZero() const { return std::abs(value) <= error; }

  // What a further step inherits.
  Doubts carried() const {
    static_assert(doubt::kOverflowInside == 2 * doubt::kAtLimit);
    return (doubts & ~doubt::kAtLimit) | (doubts & doubt::kAtLimit) * 2;
  }

  Approx with(Doubts more) const { return {value, error, doubts | more, precision}; }
  Approx withIf(bool condition, Doubts more) const { return with(condition ? more : 0); }
};

inline Approx Precision::exact(double value) const { return {value, 0, 0, this}; }

inline Approx Precision::scalar(double value) const {
  const double rounded = dtype == DType::f64 || !isFloat(dtype) ? value : static_cast<float>(value);
  return {value, finiteSize(rounded - value), 0, this};
}

[[gnu::always_inline]] inline Approx select(bool condition, const Approx& a, const Approx& b) {
  return {condition ? a.value : b.value, condition ? a.error : b.error,
          condition ? a.doubts : b.doubts, a.precision};
}

// The steps below select instead of branching, so that loops over them become vector code.

// The result of one rounded step on `a` and `b`, whose own errors move it by up to `inherited`.
[[gnu::always_inline]] inline Approx step(double value, double inherited, const Approx& a,
                                          const Approx& b, double roundoffs = kStepRoundoffs) {
  const Precision& p = *a.precision;
  const bool finite = std::isfinite(a.value) && std::isfinite(b.value);
  const double error = inherited + roundoffs * p.workRoundoff * std::abs(value) + p.workTiny;
  const bool atLimit = std::abs(value) + error > p.workLargest;
  return Approx{value, finite ? error : 0, a.carried() | b.carried(), &p}.withIf(finite && atLimit,
                                                                                 doubt::kAtLimit);
}

[[gnu::always_inline]] inline Approx operator-(Approx a) {
  a.value = -a.value;
  return a;
}

[[gnu::always_inline]] inline Approx operator+(const Approx& a, const Approx& b) {
  return step(a.value + b.value, a.error + b.error, a, b);
}

[[gnu::always_inline]] inline Approx operator-(const Approx& a, const Approx& b) { return a + -b; }

[[gnu::always_inline]] inline Approx operator*(const Approx& a, const Approx& b) {
  const double inherited =
      std::abs(a.value) * b.error + std::abs(b.value) * a.error + a.error * b.error;
  const Approx result = step(a.value * b.value, inherited, a, b);
  const auto meetsDoubtfulZero = [](const Approx& big, const Approx& small) {
    return std::isinf(big.value) && small.error > 0 && small.mayBeZero();
  };
  return result.withIf(meetsDoubtfulZero(a, b) || meetsDoubtfulZero(b, a), doubt::kMayBeNonFinite);
}

[[gnu::always_inline]] inline Approx operator/(const Approx& a, const Approx& b) {
  const double value = a.value / b.value;
  const double least = std::abs(b.value) - b.error;
  const Approx result =
      step(value, least > 0 ? (a.error + std::abs(value) * b.error) / least : 0, a, b)
          .withIf(least <= 0, doubt::kIllConditioned);
  const Approx pole = Approx{value, 0, a.carried() | b.carried(), a.precision}.withIf(
      a.error > 0 && a.mayBeZero(), doubt::kMayBeNonFinite);
  return select(b.value == 0 && b.error == 0, pole, result);
}

[[gnu::always_inline]] inline Approx exp(const Approx& a) {
  const double value = std::exp(a.value);
  // Below one, expm1(e) is under e + e^2, which spares most calls a second exponential.
  const double inherited =
      a.error < 1 ? value * a.error * (1 + a.error) : std::exp(a.value + a.error);
  Approx result = step(value, inherited, a, a, kFunctionRoundoffs);
  // Vector kernels clamp the argument, and so give their least value instead of zero.
  if (std::isinf(a.value)) result.error = a.precision->workTiny;
  return result;
}

[[gnu::always_inline]] inline Approx expm1(const Approx& a) {
  const double inherited = a.error == 0 ? 0 : std::exp(a.value + a.error) * a.error;
  return step(std::expm1(a.value), inherited, a, a, kFunctionRoundoffs);
}

[[gnu::always_inline]] inline Approx rsqrt(const Approx& a) {
  const double value = 1 / std::sqrt(a.value);
  const double inherited = a.mayBeZero() ? 0 : 1 / std::sqrt(a.value - a.error) - value;
  const Approx result = step(value, inherited, a, a, kFunctionRoundoffs);
  return select(a.value == 0 && a.error == 0, {value, 0, a.carried(), a.precision},
                result.withIf(a.mayBeZero(), doubt::kIllConditioned));
}

// A product that a kernel may skip where the weight is zero.
[[gnu::always_inline]] inline Approx weighted(const Approx& weight, const Approx& a) {
  return select(weight.value != 0 || std::isfinite(a.value), weight * a,
                {0, 0, weight.carried() | doubt::kMayBeNonFinite, a.precision});
}

// Rounded to a half type on the way. For other types the step has already paid for that.
[[gnu::always_inline]] inline Approx stored(const Approx& a) {
  const Precision& p = *a.precision;
  if (!p.half) return a;
  const double error = a.error + (p.storeRoundoff * (std::abs(a.value) + a.error) + p.storeTiny);
  const Approx rounded = Approx{a.value, error, a.doubts, &p}.withIf(
      std::abs(a.value) + error > p.storeLargest, doubt::kAtLimit);
  return select(!std::isfinite(a.value) || (a.value == 0 && a.error == 0), a, rounded);
}

[[gnu::always_inline]] inline Approx storedIf(bool condition, const Approx& a) {
  return condition ? stored(a) : a;
}

// What is known of the terms of a sum, beyond their sizes. docs/judging.md derives the bounds.
struct Terms {
  bool areWhole = false;
  bool areCentred = false;   // Their signs are independent, and as often plus as minus.
  bool areRandom = false;    // Their last bits are.
  bool areCascaded = false;  // A sound kernel does not add millions of them one by one.
};

// A sum taken in any order.
struct Sum {
  double value = 0;
  double magnitude = 0;  // Of the finite terms.
  double error = 0;
  double terms = 0;
  Doubts doubts = 0;
  double squares = 0;

  void add(const Approx& term) {
    value += term.value;
    squares += term.value * term.value;
    magnitude += finiteSize(term.value);
    error += term.error;
    doubts |= term.doubts;
    ++terms;
  }

  // `storedRoundings` says how often a partial sum is rounded to a half type.
  [[gnu::always_inline]] Approx total(const Precision& p, double storedRoundings = 0) const {
    const double reach = magnitude + error;
    const bool inHalf = p.half && storedRoundings > 0;
    const double inWork =
        (kFunctionRoundoffs + terms) * p.workRoundoff * reach + terms * p.workTiny;
    const double inStore = storedRoundings * (p.storeRoundoff * reach + p.storeTiny);
    const double limit = inHalf ? p.storeLargest : p.workLargest;
    Approx result{value, error + inWork + (inHalf ? inStore : 0), doubts, &p};
    result = result.withIf(!(magnitude + result.error <= limit), doubt::kAtLimit);
    result.doubts = terms > 1 ? result.carried() : result.doubts;
    return select(reach == 0, {value, error, doubts, &p}, result);
  }

  // Never wider than the worst case above.
  Approx total(const Precision& p, double storedRoundings, Terms kind) const;
  // Whether the terms cancel as centred ones would. A tensor times itself does not.
  bool cancels() const;
};

// What the reference expects of one tensor, element by element.
struct Estimate {
  Values value;
  Values error;
  std::vector<std::uint16_t> doubts;
  bool exact = false;  // A copy or a selection: not even the last rounding is allowed.
  bool whole = false;  // Nor is it where the dtype has every whole number nearby.

  Index size() const { return std::ssize(value); }

  // To so many zeros.
  void reset(Index elements);

  void set(Index i, const Approx& approx) {
    value[i] = approx.value;
    error[i] = approx.error;
    doubts[i] = approx.doubts;
  }

  Approx at(Index i, const Precision& p) const { return {value[i], error[i], doubts[i], &p}; }

  Sum sum(Index first, Index count) const {
    Sum sum;
    for (Index i = first; i < first + count; ++i) sum.add({value[i], error[i], doubts[i]});
    return sum;
  }
  Sum sum() const { return sum(0, size()); }

  // Sets every element to at(i, precision), in vector code where `at` allows it.
  template <class At>
  void setEach(const Precision& precision, At at) {
    vectorized([&] { fill(precision, at, size(), value.data(), error.data(), doubts.data()); });
  }

 private:
  // The copy of the precision and __restrict tell the compiler that no store changes an input.
  template <class At>
  [[gnu::always_inline, gnu::flatten]] static void fill(
      const Precision p,  // NOLINT(performance-unnecessary-value-param)
      At& at, Index count, double* __restrict value, double* __restrict error,
      std::uint16_t* __restrict doubts) {
    for (Index i = 0; i < count; ++i) {
      const Approx approx = at(i, p);
      value[i] = approx.value;
      error[i] = approx.error;
      doubts[i] = approx.doubts;
    }
  }
};

// How often the partial sums of each element are rounded to a half type: `each` times for every
// term, and `more` besides.
struct Roundings {
  double each = 0;
  double more = 0;
};

void setTotals(const Precision& precision, const std::vector<Sum>& sums, Estimate& out,
               Roundings roundings = {}, Terms kind = {});

inline bool sameValue(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

}  // namespace opdrift
