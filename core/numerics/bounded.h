// Float64 arithmetic that carries a bound on what a kernel may get for the same formula.
// docs/judging.md explains the model.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/base/simd.h"
#include "core/ir/tensor.h"

namespace opdrift {

// As wide as a double, so that both share the lanes of vector code.
using UncertaintyFlags = std::uint64_t;

namespace uncertain {
// Something non-finite met a weight that may be zero. A kernel may multiply it, or skip it.
inline constexpr UncertaintyFlags kMayBeNonFinite = 1;
// The last step itself may overflow. That is a right answer, unless another step follows.
inline constexpr UncertaintyFlags kAtLimit = 2;
// The rest make an element not comparable.
inline constexpr UncertaintyFlags kOverflowInside = 4;
inline constexpr UncertaintyFlags kIllConditioned = 8;
inline constexpr UncertaintyFlags kAmbiguous = 16;
inline constexpr UncertaintyFlags kConvention = 32;
inline constexpr UncertaintyFlags kPastExact = 64;
// An int64 that reading back has rounded. Another value is wrong, and an equal one is unproven.
inline constexpr UncertaintyFlags kRoundedOnReading = 128;
inline constexpr UncertaintyFlags kSkipReasons =
    kOverflowInside | kIllConditioned | kAmbiguous | kConvention | kPastExact;
}  // namespace uncertain

struct Bounded;

// How one backend computes in one dtype.
struct Precision {
  Precision(DType dtype, bool onCuda, bool isStrict);

  // Allows for arithmetic in that dtype too.
  void coarsen(DType other);

  Bounded exact(double value) const;
  // An attribute, which the kernel may round to the working type first.
  Bounded scalar(double value) const;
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
  bool anyFormula = false;  // A compiler need not compute as PyTorch's kernel does.
};

// Below this, the worst case of a sum is as good as any other bound.
inline constexpr double kLongSum = 32;

// Roundoffs allowed for one arithmetic step, and for a maths function or the start of a sum.
inline constexpr double kStepRoundoffs = 4;
inline constexpr double kFunctionRoundoffs = 16;

inline double finiteSize(double value) { return std::isfinite(value) ? std::abs(value) : 0; }

bool allFinite(std::span<const double> values);

struct Bounded {
  double value = 0;
  double error = 0;
  UncertaintyFlags uncertainties = 0;
  const Precision* precision = nullptr;

  bool mayBeZero() const { return std::abs(value) <= error; }

  // What a further step inherits.
  UncertaintyFlags propagated() const {
    static_assert(uncertain::kOverflowInside == 2 * uncertain::kAtLimit);
    return (uncertainties & ~uncertain::kAtLimit) | (uncertainties & uncertain::kAtLimit) * 2;
  }

  Bounded with(UncertaintyFlags more) const {
    return {value, error, uncertainties | more, precision};
  }
  Bounded withIf(bool condition, UncertaintyFlags more) const { return with(condition ? more : 0); }
};

inline Bounded Precision::exact(double value) const { return {value, 0, 0, this}; }

inline Bounded Precision::scalar(double value) const {
  const double rounded = dtype == DType::f64 || !isFloat(dtype) ? value : static_cast<float>(value);
  return {value, finiteSize(rounded - value), 0, this};
}

[[gnu::always_inline]] inline Bounded select(bool condition, const Bounded& a, const Bounded& b) {
  return {condition ? a.value : b.value, condition ? a.error : b.error,
          condition ? a.uncertainties : b.uncertainties, a.precision};
}

// The steps below select instead of branching, so that loops over them become vector code.

// The result of one rounded step on `a` and `b`, whose own errors move it by up to `inherited`.
[[gnu::always_inline]] inline Bounded step(double value, double inherited, const Bounded& a,
                                           const Bounded& b, double roundoffs = kStepRoundoffs) {
  const Precision& p = *a.precision;
  const bool finite = std::isfinite(a.value) && std::isfinite(b.value);
  const double error = inherited + roundoffs * p.workRoundoff * std::abs(value) + p.workTiny;
  const bool atLimit = std::abs(value) + error > p.workLargest;
  return Bounded{value, finite ? error : 0, a.propagated() | b.propagated(), &p}.withIf(
      finite && atLimit, uncertain::kAtLimit);
}

[[gnu::always_inline]] inline Bounded operator-(Bounded a) {
  a.value = -a.value;
  return a;
}

[[gnu::always_inline]] inline Bounded operator+(const Bounded& a, const Bounded& b) {
  return step(a.value + b.value, a.error + b.error, a, b);
}

[[gnu::always_inline]] inline Bounded operator-(const Bounded& a, const Bounded& b) {
  return a + -b;
}

[[gnu::always_inline]] inline Bounded operator*(const Bounded& a, const Bounded& b) {
  const double inherited =
      std::abs(a.value) * b.error + std::abs(b.value) * a.error + a.error * b.error;
  const Bounded result = step(a.value * b.value, inherited, a, b);
  const auto meetsUncertainZero = [](const Bounded& big, const Bounded& small) {
    return std::isinf(big.value) && small.error > 0 && small.mayBeZero();
  };
  return result.withIf(meetsUncertainZero(a, b) || meetsUncertainZero(b, a),
                       uncertain::kMayBeNonFinite);
}

[[gnu::always_inline]] inline Bounded operator/(const Bounded& a, const Bounded& b) {
  const double value = a.value / b.value;
  const double least = std::abs(b.value) - b.error;
  const Bounded result =
      step(value, least > 0 ? (a.error + std::abs(value) * b.error) / least : 0, a, b)
          .withIf(least <= 0, uncertain::kIllConditioned);
  const Bounded pole = Bounded{value, 0, a.propagated() | b.propagated(), a.precision}.withIf(
      a.error > 0 && a.mayBeZero(), uncertain::kMayBeNonFinite);
  return select(b.value == 0 && b.error == 0, pole, result);
}

[[gnu::always_inline]] inline Bounded expStep(const Bounded& a, double value, double inherited) {
  Bounded result = step(value, inherited, a, a, kFunctionRoundoffs);
  // Vector kernels clamp the argument, and so give their least value instead of zero.
  if (std::isinf(a.value)) result.error = a.precision->workTiny;
  return result;
}

// exp(a), given its value. The error of `a` must be below one, where expm1(e) is under e + e^2.
[[gnu::always_inline]] inline Bounded expWithValue(const Bounded& a, double value) {
  return expStep(a, value, value * a.error * (1 + a.error));
}

[[gnu::always_inline]] inline Bounded exp(const Bounded& a) {
  const double value = std::exp(a.value);
  return a.error < 1 ? expWithValue(a, value) : expStep(a, value, std::exp(a.value + a.error));
}

// The same for expm1(a).
[[gnu::always_inline]] inline Bounded expm1WithValue(const Bounded& a, double value) {
  return step(value, (value + 1) * a.error * (1 + a.error), a, a, kFunctionRoundoffs);
}

[[gnu::always_inline]] inline Bounded expm1(const Bounded& a) {
  const double inherited = a.error == 0 ? 0 : std::exp(a.value + a.error) * a.error;
  return step(std::expm1(a.value), inherited, a, a, kFunctionRoundoffs);
}

[[gnu::always_inline]] inline Bounded rsqrt(const Bounded& a) {
  const double value = 1 / std::sqrt(a.value);
  const double inherited = a.mayBeZero() ? 0 : 1 / std::sqrt(a.value - a.error) - value;
  const Bounded result = step(value, inherited, a, a, kFunctionRoundoffs);
  return select(a.value == 0 && a.error == 0, {value, 0, a.propagated(), a.precision},
                result.withIf(a.mayBeZero(), uncertain::kIllConditioned));
}

// A product that a kernel may skip where the weight is zero.
[[gnu::always_inline]] inline Bounded weighted(const Bounded& weight, const Bounded& a) {
  return select(weight.value != 0 || std::isfinite(a.value), weight * a,
                {0, 0, weight.propagated() | uncertain::kMayBeNonFinite, a.precision});
}

// Rounded to a half type on the way. For other types the step has already paid for that.
[[gnu::always_inline]] inline Bounded roundedToDType(const Bounded& a) {
  const Precision& p = *a.precision;
  if (!p.half) return a;
  const double error = a.error + (p.storeRoundoff * (std::abs(a.value) + a.error) + p.storeTiny);
  const Bounded rounded = Bounded{a.value, error, a.uncertainties, &p}.withIf(
      std::abs(a.value) + error > p.storeLargest, uncertain::kAtLimit);
  return select(!std::isfinite(a.value) || (a.value == 0 && a.error == 0), a, rounded);
}

[[gnu::always_inline]] inline Bounded roundedToDTypeIf(bool condition, const Bounded& a) {
  return condition ? roundedToDType(a) : a;
}

// What is known of the terms of a sum, beyond their sizes. docs/judging.md derives the bounds.
struct Terms {
  bool areIntegral = false;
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
  UncertaintyFlags uncertainties = 0;
  double squares = 0;

  void add(const Bounded& term) {
    value += term.value;
    squares += term.value * term.value;
    magnitude += finiteSize(term.value);
    error += term.error;
    uncertainties |= term.uncertainties;
    ++terms;
  }

  // `storedRoundings` says how often a partial sum is rounded to a half type.
  [[gnu::always_inline]] Bounded total(const Precision& p, double storedRoundings = 0) const {
    const double reach = magnitude + error;
    const bool inHalf = p.half && storedRoundings > 0;
    const double inWork =
        (kFunctionRoundoffs + terms) * p.workRoundoff * reach + terms * p.workTiny;
    const double inStore = storedRoundings * (p.storeRoundoff * reach + p.storeTiny);
    const double limit = inHalf ? p.storeLargest : p.workLargest;
    Bounded result{value, error + inWork + (inHalf ? inStore : 0), uncertainties, &p};
    result = result.withIf(!(magnitude + result.error <= limit), uncertain::kAtLimit);
    result.uncertainties = terms > 1 ? result.propagated() : result.uncertainties;
    return select(reach == 0, {value, error, uncertainties, &p}, result);
  }

  // Never wider than the worst case above.
  Bounded total(const Precision& p, double storedRoundings, Terms kind) const;
  // Whether the terms cancel as centred ones would. A tensor times itself does not.
  bool cancels() const;
};

// What the reference expects of one tensor, element by element.
struct ExpectedTensor {
  Values value;
  Values error;
  std::vector<std::uint16_t> uncertainties;
  bool exact = false;     // A copy or a selection: not even the last rounding is allowed.
  bool integral = false;  // Nor is it where the dtype has every whole number nearby.

  Index size() const { return std::ssize(value); }

  // To so many zeros.
  void reset(Index elements);

  void set(Index i, const Bounded& bounded) {
    value[i] = bounded.value;
    error[i] = bounded.error;
    uncertainties[i] = bounded.uncertainties;
  }

  Bounded at(Index i, const Precision& p) const {
    return {value[i], error[i], uncertainties[i], &p};
  }

  Sum sum(Index first, Index count) const {
    Sum sum;
    for (Index i = first; i < first + count; ++i) sum.add({value[i], error[i], uncertainties[i]});
    return sum;
  }
  Sum sum() const { return sum(0, size()); }

  // Sets every element to at(i, precision), in vector code where `at` allows it.
  template <class At>
  void setEach(const Precision& precision, At at) {
    vectorized([&] { setRange(precision, 0, size(), at); });
  }

  // The same for some elements, with i counted from the first of them. Call it in vector code.
  template <class At>
  [[gnu::always_inline]] void setRange(const Precision& precision, Index first, Index count,
                                       At at) {
    fill<false>(precision, at, count, value.data() + first, error.data() + first,
                uncertainties.data() + first);
  }

  // Sets every element to at(i, that element).
  template <class At>
  void updateEach(const Precision& precision, At at) {
    vectorized([&] {
      fill<true>(precision, at, size(), value.data(), error.data(), uncertainties.data());
    });
  }

 private:
  // The copy of the precision and __restrict tell the compiler that no store changes an input.
  template <bool kInPlace, class At>
  [[gnu::always_inline, gnu::flatten]] static void fill(
      const Precision p,  // NOLINT(performance-unnecessary-value-param)
      At& at, Index count, double* __restrict value, double* __restrict error,
      std::uint16_t* __restrict uncertainties) {
    for (Index i = 0; i < count; ++i) {
      Bounded bounded;
      if constexpr (kInPlace) {
        bounded = at(i, Bounded{value[i], error[i], uncertainties[i], &p});
      } else {
        bounded = at(i, p);
      }
      value[i] = bounded.value;
      error[i] = bounded.error;
      uncertainties[i] = bounded.uncertainties;
    }
  }
};

// How often the partial sums of each element are rounded to a half type: `each` times for every
// term, and `more` besides.
struct Roundings {
  double each = 0;
  double more = 0;
};

void setTotals(const Precision& precision, const std::vector<Sum>& sums, ExpectedTensor& out,
               Roundings roundings = {}, Terms kind = {});

inline bool sameValue(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

}  // namespace opdrift
