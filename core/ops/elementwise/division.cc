// Division with its roundings and remainders, and powers.

#include "core/ops/kits/elementwise.h"

namespace opdrift {
namespace {

bool isWhole(P p) { return !isFloat(p.x.precision().dtype); }

// Python's remainder, which has the divisor's sign.
double flooredRemainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// The quotient rounded down, as Python does it from the exact remainder, or towards zero.
Real wholeQuotient(P p, bool floors) {
  const double a = p.x.value();
  const double b = p.b.value();
  Approx quotient = (p.x / p.b).approx;
  if (std::isinf(a) || std::isinf(b)) return p.exact(quotient.value).with(doubt::kConvention);
  if (!std::isfinite(quotient.value)) return {quotient, p.x.tape};
  const double rest = floors ? flooredRemainder(a, b) : std::fmod(a, b);
  // CUDA multiplies by a number's reciprocal, and so can fall short of a whole quotient.
  const bool inverts = p.byNumber && !floors && p.x.precision().cuda && !p.isStrict();
  const Precision& precision = p.x.precision();
  const double exact =
      std::abs(quotient.value) < 0x1p52 ? std::round(a / b - rest / b) : quotient.value;
  double slip = 0;
  if (!isWhole(p) && (std::abs(exact) * precision.workRoundoff > 0.125 || inverts)) {
    const double reach = 2 * stored(quotient).error;
    slip = std::floor(quotient.value + reach) - std::floor(quotient.value - reach);
  } else if (!isWhole(p) && !floors) {
    // It is defined as the division, which rounds, and then the truncation.
    slip = std::abs(std::trunc(roundTo(precision.dtype, quotient.value)) - exact);
  }
  quotient.value = exact;
  quotient.error = slip;
  return {quotient, p.x.tape};
}

Real remainderGradient(P p, bool floors) {
  return p.operand == 0 ? p.g : -p.g * wholeQuotient(p, floors);
}

double truncatedPower(double base, double exponent) {
  return exponent >= 0 || std::abs(base) == 1 ? std::pow(base, exponent) : 0;
}

// A negative power of 0 divides by zero, for which no integer is right.
Real wholePower(P p) {
  return call(truncatedPower, p.x, p.b)
      .withIf(p.x.value() == 0 && p.b.value() < 0, doubt::kConvention);
}

// A power of a half is taken as a root, as in NumPy. The two differ at -0 and at minus infinity.
Real power(P p, const Real& exponent) {
  const bool atEnd = std::signbit(p.x.value()) && (p.x.value() == 0 || std::isinf(p.x.value()));
  const Real result = call(std::pow, p.x, exponent)
                          .withIf(atEnd && std::abs(exponent.value()) == 0.5, doubt::kConvention);
  const Precision& precision = p.x.precision();
  if (!precision.cuda || !precision.half || exponent.value() != -2 || p.x.value() == 0)
    return result;
  // CUDA inverts a square that it has stored.
  const Approx inverse = precision.exact(1) / stored(p.x.approx * p.x.approx);
  return result.widened(inverse.error).with(inverse.doubts);
}

Real powerGradient(P p) {
  if (p.operand == 0) return p.b.value() == 0 ? p.flat() : p.g * (p.b * power(p, p.b - 1));
  return p.x.value() == 0 && p.b.value() >= 0 ? p.flat() : p.g * (p.y * log(p.x));
}

const std::array kEnrolled{
    enrollBinary(
        {.name = "div",
         .subject = kEverything,
         .gives = Gives::floating,
         .forms = kOutAndInPlace,
         .aten = ".Tensor"},
        {.value = [](P p) { return p.x / p.b; },
         .gradient = [](P p) { return p.operand == 0 ? p.g / p.b : -p.g * (p.x / p.b / p.b); },
         .scalarOverload = "Scalar"}),
    enrollBinary({.name = "div_floor",
                  .subject = kNumbers,
                  .forms = kOutAndInPlace,
                  .aten = "div.Tensor_mode 0 1 rounding_mode=#floor",
                  .python = "torch.div 0 1 rounding_mode=#floor"},
                 {.value = [](P p) { return wholeQuotient(p, true); },
                  .gradient = [](P p) { return p.flat(); },
                  .whole = true,
                  .divides = true,
                  .scalarOverload = "Scalar_mode"}),
    enrollBinary({.name = "div_trunc",
                  .subject = kNumbers,
                  .forms = kOutAndInPlace,
                  .aten = "div.Tensor_mode 0 1 rounding_mode=#trunc",
                  .python = "torch.div 0 1 rounding_mode=#trunc"},
                 {.value = [](P p) { return wholeQuotient(p, false); },
                  .gradient = [](P p) { return p.flat(); },
                  .whole = true,
                  .divides = true,
                  .scalarOverload = "Scalar_mode"}),
    enrollBinary(
        {.name = "floor_divide", .subject = kNumbers, .forms = kOutAndInPlace},
        {.value = [](P p) { return wholeQuotient(p, true); }, .whole = true, .divides = true}),
    enrollBinary(
        {.name = "remainder", .subject = kNumbers, .forms = kOutAndInPlace, .aten = ".Tensor"},
        {.value = [](P p) { return call(flooredRemainder, p.x, p.b); },
         .gradient = [](P p) { return remainderGradient(p, true); },
         .divides = true,
         .scalarOverload = "Scalar"}),
    enrollBinary({.name = "fmod", .subject = kNumbers, .forms = kOutAndInPlace, .aten = ".Tensor"},
                 {.value = [](P p) { return call(std::fmod, p.x, p.b); },
                  .gradient = [](P p) { return remainderGradient(p, false); },
                  .divides = true,
                  .scalarOverload = "Scalar"}),
    enrollBinary({.name = "pow",
                  .subject = {.domainStart = 0, .takes = Takes::numbers},
                  .forms = kOutAndInPlace,
                  .aten = ".Tensor_Tensor"},
                 {.value = [](P p) { return isWhole(p) ? wholePower(p) : power(p, p.b); },
                  .gradient = powerGradient,
                  .scalarOverload = "Tensor_Scalar"}),
};

}  // namespace
}  // namespace opdrift
