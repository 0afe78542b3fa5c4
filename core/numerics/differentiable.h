// Numbers for writing a formula as a textbook does. Each carries its error, is rounded to a half
// type after every step if the kernel does so, and can be differentiated.
#pragma once

#include "core/numerics/bounded.h"

namespace opdrift {

class Tape;

struct Differentiable {
  Bounded bounded;
  Tape* tape = nullptr;
  int id = -1;  // On the tape, if a gradient can flow through it.

  double value() const { return bounded.value; }
  const Precision& precision() const { return *bounded.precision; }
  Differentiable with(UncertaintyFlags uncertainties) const {
    return {bounded.with(uncertainties), tape, id};
  }
  Differentiable withIf(bool condition, UncertaintyFlags uncertainties) const {
    return with(condition ? uncertainties : 0);
  }
  // Allows for a rounding that the formula does not show.
  Differentiable widened(double error) const;
  Differentiable detached() const { return {bounded, tape}; }
  Differentiable exact(double value) const { return {precision().exact(value), tape}; }
  // A constant or an attribute, which the kernel rounds.
  Differentiable scalar(double value) const;
};
using Differentiables = std::vector<Differentiable>;

// Which sums a backward kernel keeps in the stored type, part by part.
enum class InPlace : std::uint8_t { none, operands, all };

class Tape {
 public:
  struct Partial {
    int id;
    Bounded slope;
  };

  Tape(const Precision& precision, bool stores) : precision_(precision), stores_(stores) {}

  // What holds for the terms of every sum on it.
  Terms terms;
  // The gradient of a variable from this one on is a sum of centred terms.
  Index firstCentred = INT64_MAX;

  Differentiable exact(double value) { return {precision_.exact(value), this}; }
  Differentiable variable(const Bounded& bounded);
  // The result of one step, with its slope towards each of the numbers that it was made from.
  Differentiable record(const Bounded& bounded, std::span<const Partial> partials);
  Bounded rounded(const Bounded& bounded) const { return roundedToDTypeIf(stores_, bounded); }
  // The gradient of every variable, by its id.
  std::vector<Bounded> gradients(const Differentiables& results, const Values& cotangent,
                                 InPlace inPlace) const;

 private:
  Bounded chained(const Bounded& gradient, const Bounded& slope) const;

  const Precision& precision_;
  bool stores_;
  std::vector<Partial> partials_;
  std::vector<std::size_t> ends_;
};

Differentiable operator-(const Differentiable& a);
Differentiable operator+(const Differentiable& a, const Differentiable& b);
Differentiable operator*(const Differentiable& a, const Differentiable& b);
Differentiable operator/(const Differentiable& a, const Differentiable& b);
inline Differentiable operator-(const Differentiable& a, const Differentiable& b) { return a + -b; }
inline Differentiable operator+(const Differentiable& a, double b) { return a + a.scalar(b); }
inline Differentiable operator-(const Differentiable& a, double b) { return a + a.scalar(-b); }
inline Differentiable operator*(const Differentiable& a, double b) { return a * a.scalar(b); }
inline Differentiable operator/(const Differentiable& a, double b) { return a / a.scalar(b); }
inline Differentiable operator+(double a, const Differentiable& b) { return b + a; }
inline Differentiable operator-(double a, const Differentiable& b) { return -b + a; }
inline Differentiable operator*(double a, const Differentiable& b) { return b * a; }
inline Differentiable operator/(double a, const Differentiable& b) { return b.scalar(a) / b; }

// Whether a backward kernel, whose steps are not the formula's, may overflow on this number.
inline bool isHuge(double value, const Precision& p) {
  return value * value * value * value > p.workLargest;
}

// A function of the maths library. No gradient flows through it.
Differentiable call(double (*function)(double), const Differentiable& a);
Differentiable call(double (*function)(double, double), const Differentiable& a,
                    const Differentiable& b);

Differentiable exp(const Differentiable& a);
Differentiable log(const Differentiable& a);
Differentiable log1p(const Differentiable& a);
Differentiable sqrt(const Differentiable& a);
Differentiable pow(const Differentiable& a, double exponent);
Differentiable tanh(const Differentiable& a);
Differentiable sigmoid(const Differentiable& a);
inline Differentiable square(const Differentiable& a) { return a * a; }

// Anything from `a` to `b`, as at a kink.
Bounded either(const Bounded& a, const Bounded& b);

// The first, with room for a kernel that takes the same steps in the order of the second.
inline Differentiable orAs(const Differentiable& a, const Differentiable& b) {
  return a.widened(b.bounded.error).with(b.bounded.propagated());
}

// Within its error of a kink, each of these allows any slope between the two sides.
Differentiable abs(const Differentiable& a);
Differentiable largest(std::span<const Differentiable> terms);
inline Differentiable max(const Differentiable& a, const Differentiable& b) {
  return largest(std::array{a, b});
}
inline Differentiable min(const Differentiable& a, const Differentiable& b) { return -max(-a, -b); }
inline Differentiable max(const Differentiable& a, double b) { return max(a, a.scalar(b)); }
inline Differentiable min(const Differentiable& a, double b) { return min(a, a.scalar(b)); }

// In any order. `storedRoundings` says how often a partial sum is rounded to a half type.
Differentiable sum(Tape& tape, std::span<const Differentiable> terms, double storedRoundings = 0);
Differentiable mean(Tape& tape, std::span<const Differentiable> terms);
// The mean, as a kernel for the variance takes it.
Differentiable centreOf(Tape& tape, std::span<const Differentiable> terms);
Differentiable logSumExp(Tape& tape, std::span<const Differentiable> terms);

}  // namespace opdrift
