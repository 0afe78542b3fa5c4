// Numbers for writing a formula as a textbook does. Each carries its error, is rounded to a half
// type after every step if the kernel does so, and can be differentiated.
#pragma once

#include "core/ops/approx.h"

namespace opdrift {

class Tape;

struct Real {
  Approx approx;
  Tape* tape = nullptr;
  int id = -1;  // On the tape, if a gradient can flow through it.

  double value() const { return approx.value; }
  const Precision& precision() const { return *approx.precision; }
  Real with(Doubts doubts) const { return {approx.with(doubts), tape, id}; }
  Real withIf(bool condition, Doubts doubts) const { return with(condition ? doubts : 0); }
  // Allows for a rounding that the formula does not show.
  Real widened(double error) const;
  Real detached() const { return {approx, tape}; }
  Real exact(double value) const { return {precision().exact(value), tape}; }
  // A constant or an attribute, which the kernel rounds.
  Real scalar(double value) const;
};
using Reals = std::vector<Real>;

// Which sums a backward kernel keeps in the stored type, part by part.
enum class InPlace : std::uint8_t { none, operands, all };

class Tape {
 public:
  struct Partial {
    int id;
    Approx slope;
  };

  Tape(const Precision& precision, bool stores) : precision_(precision), stores_(stores) {}

  // What holds for the terms of every sum on it.
  Terms terms;
  // The gradient of a variable from this one on is a sum of centred terms.
  Index firstCentred = INT64_MAX;

  Real exact(double value) { return {precision_.exact(value), this}; }
  Real variable(const Approx& approx);
  // The result of one step, with its slope towards each of the numbers that it was made from.
  Real record(const Approx& approx, std::span<const Partial> partials);
  Approx rounded(const Approx& approx) const { return storedIf(stores_, approx); }
  // The gradient of every variable, by its id.
  std::vector<Approx> gradients(const Reals& results, const Values& cotangent,
                                InPlace inPlace) const;

 private:
  Approx chained(const Approx& gradient, const Approx& slope) const;

  const Precision& precision_;
  bool stores_;
  std::vector<Partial> partials_;
  std::vector<std::size_t> ends_;
};

Real operator-(const Real& a);
Real operator+(const Real& a, const Real& b);
Real operator*(const Real& a, const Real& b);
Real operator/(const Real& a, const Real& b);
inline Real operator-(const Real& a, const Real& b) { return a + -b; }
inline Real operator+(const Real& a, double b) { return a + a.scalar(b); }
inline Real operator-(const Real& a, double b) { return a + a.scalar(-b); }
inline Real operator*(const Real& a, double b) { return a * a.scalar(b); }
inline Real operator/(const Real& a, double b) { return a / a.scalar(b); }
inline Real operator+(double a, const Real& b) { return b + a; }
inline Real operator-(double a, const Real& b) { return -b + a; }
inline Real operator*(double a, const Real& b) { return b * a; }
inline Real operator/(double a, const Real& b) { return b.scalar(a) / b; }

// Whether a backward kernel, whose steps are not the formula's, may overflow on this number.
inline bool isHuge(double value, const Precision& p) {
  return value * value * value * value > p.workLargest;
}

// A function of the maths library. No gradient flows through it.
Real call(double (*function)(double), const Real& a);
Real call(double (*function)(double, double), const Real& a, const Real& b);

Real exp(const Real& a);
Real log(const Real& a);
Real log1p(const Real& a);
Real sqrt(const Real& a);
Real pow(const Real& a, double exponent);
Real tanh(const Real& a);
Real sigmoid(const Real& a);
inline Real square(const Real& a) { return a * a; }

// Anything from `a` to `b`, as at a kink.
Approx either(const Approx& a, const Approx& b);

// The first, with room for a kernel that takes the same steps in the order of the second.
inline Real orAs(const Real& a, const Real& b) {
  return a.widened(b.approx.error).with(b.approx.carried());
}

// Within its error of a kink, each of these allows any slope between the two sides.
Real abs(const Real& a);
Real largest(std::span<const Real> terms);
inline Real max(const Real& a, const Real& b) { return largest(std::array{a, b}); }
inline Real min(const Real& a, const Real& b) { return -max(-a, -b); }
inline Real max(const Real& a, double b) { return max(a, a.scalar(b)); }
inline Real min(const Real& a, double b) { return min(a, a.scalar(b)); }

// In any order. `storedRoundings` says how often a partial sum is rounded to a half type.
Real sum(Tape& tape, std::span<const Real> terms, double storedRoundings = 0);
Real mean(Tape& tape, std::span<const Real> terms);
// The mean, as a kernel for the variance takes it.
Real centreOf(Tape& tape, std::span<const Real> terms);
Real logSumExp(Tape& tape, std::span<const Real> terms);

}  // namespace opdrift
