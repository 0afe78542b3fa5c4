// exp and expm1 with no call and no branch, so that a loop over them becomes vector code. Each is
// within 2 ulps, where a bound allows the reference 8.
#pragma once

#include <bit>
#include <cstdint>

namespace opdrift {

class Exponential {
 public:
  // Writes x as k ln 2 + r, with k whole and |r| at most half of ln 2.
  [[gnu::always_inline]] explicit Exponential(double x) : x_(x) {
    constexpr double kLog2E = 0x1.71547652b82fep0;
    // The first part is short enough that its product with k is exact.
    constexpr double kLn2High = 0x1.62e42feep-1;
    constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
    // Past these the result is zero or infinite.
    x = x < -746 ? -746 : x;
    x = x > 710 ? 710 : x;
    const double k = nearestWhole(x * kLog2E);
    rest_ = taylorOfExpm1(x - k * kLn2High - k * kLn2Low);
    // 2^k itself may be out of range.
    const double half = nearestWhole(k / 2);
    firstPower_ = powerOfTwo(half);
    secondPower_ = powerOfTwo(k - half);
  }

  [[gnu::always_inline]] double exp() const { return (1 + rest_) * firstPower_ * secondPower_; }

  [[gnu::always_inline]] double expm1() const {
    const double power = firstPower_ * secondPower_;
    const double value = x_ > 40 ? exp() : power * rest_ + (power - 1);
    return x_ == 0 ? x_ : value;
  }

 private:
  // Added to a small number, it leaves the nearest whole one in the low bits.
  static constexpr double kShift = 0x1.8p52;

  static double nearestWhole(double x) { return x + kShift - kShift; }

  static double powerOfTwo(double k) {
    return std::bit_cast<double>(std::bit_cast<std::uint64_t>(k + (kShift + 1023)) << 52U);
  }

  // In pairs, so that the terms do not wait for each other.
  [[gnu::always_inline]] static double taylorOfExpm1(double r) {
    const double r2 = r * r;
    const double r4 = r2 * r2;
    const double from2 = 1. / 2 + r * (1. / 6) + r2 * (1. / 24 + r * (1. / 120));
    const double from6 = 1. / 720 + r * (1. / 5040) + r2 * (1. / 40320 + r * (1. / 362880));
    const double from10 =
        1. / 3628800 + r * (1. / 39916800) + r2 * (1. / 479001600 + r * (1. / 6227020800));
    return r + r2 * (from2 + r4 * (from6 + r4 * from10));
  }

  double x_;
  double rest_;  // expm1(r)
  double firstPower_;
  double secondPower_;
};

}  // namespace opdrift
