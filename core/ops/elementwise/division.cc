// Division with its roundings and remainders, and powers.

#include "core/ops/support/elementwise.h"

namespace opdrift {
namespace {

bool isIntegral(const Element& e) { return !isFloat(e.x.precision().dtype); }

// Python's remainder, which has the divisor's sign.
double flooredRemainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// The quotient rounded down, as Python does it from the exact remainder, or towards zero.
Differentiable integralQuotient(const Element& e, bool floors) {
  const double a = e.x.value();
  const double b = e.other.value();
  Bounded quotient = (e.x / e.other).bounded;
  if (std::isinf(a) || std::isinf(b)) return e.exact(quotient.value).with(uncertain::kConvention);
  if (!std::isfinite(quotient.value)) return {quotient, e.x.tape};
  const double rest = floors ? flooredRemainder(a, b) : std::fmod(a, b);
  // CUDA multiplies by a number's reciprocal, and so can fall short of a whole quotient.
  const bool inverts = e.byNumber && !floors && e.x.precision().cuda && !e.isStrict();
  const Precision& precision = e.x.precision();
  const double exact =
      std::abs(quotient.value) < 0x1p52 ? std::round(a / b - rest / b) : quotient.value;
  double slip = 0;
  if (!isIntegral(e) && (std::abs(exact) * precision.workRoundoff > 0.125 || inverts)) {
    const double reach = 2 * roundedToDType(quotient).error;
    slip = std::floor(quotient.value + reach) - std::floor(quotient.value - reach);
  } else if (!isIntegral(e) && !floors) {
    // It is defined as the division, which rounds, and then the truncation.
    slip = std::abs(std::trunc(roundTo(precision.dtype, quotient.value)) - exact);
  }
  quotient.value = exact;
  quotient.error = slip;
  return {quotient, e.x.tape};
}

Differentiable remainderGradient(const Element& e, bool floors) {
  return e.operand == 0 ? e.grad : -e.grad * integralQuotient(e, floors);
}

double truncatedPower(double base, double exponent) {
  return exponent >= 0 || std::abs(base) == 1 ? std::pow(base, exponent) : 0;
}

// A negative power of 0 divides by zero, for which no integer is right.
Differentiable integralPower(const Element& e) {
  return call(truncatedPower, e.x, e.other)
      .withIf(e.x.value() == 0 && e.other.value() < 0, uncertain::kConvention);
}

// A power of a half is taken as a root, as in NumPy. The two differ at -0 and at minus infinity.
Differentiable power(const Element& e, const Differentiable& exponent) {
  const bool atEnd = std::signbit(e.x.value()) && (e.x.value() == 0 || std::isinf(e.x.value()));
  // The ends of the exponent's range may both be odd, with even numbers between them.
  const bool mayChangeSign = e.x.value() < 0 && exponent.bounded.error >= 1;
  const Differentiable result =
      call(std::pow, e.x, exponent)
          .withIf(mayChangeSign, uncertain::kIllConditioned)
          .withIf(atEnd && std::abs(exponent.value()) == 0.5, uncertain::kConvention);
  const Precision& precision = e.x.precision();
  if (!precision.cuda || !precision.half || exponent.value() != -2 || e.x.value() == 0)
    return result;
  // CUDA inverts a square that it has stored.
  const Bounded inverse = precision.exact(1) / roundedToDType(e.x.bounded * e.x.bounded);
  return result.widened(inverse.error).with(inverse.uncertainties);
}

Differentiable powerGradient(const Element& e) {
  if (e.operand == 0)
    return e.other.value() == 0 ? e.flat() : e.grad * (e.other * power(e, e.other - 1));
  return e.x.value() == 0 && e.other.value() >= 0 ? e.flat() : e.grad * (e.result * log(e.x));
}

const std::array kRegistered{
    registerBinary({.name = "div",
                    .self = kEverything,
                    .resultRule = ResultDTypeRule::floating,
                    .variants = kOutAndInPlace,
                    .aten = "div.Tensor"},
                   {.value = [](const Element& e) { return e.x / e.other; },
                    .gradient =
                        [](const Element& e) {
                          return e.operand == 0 ? e.grad / e.other
                                                : -e.grad * (e.x / e.other / e.other);
                        },
                    .scalarOverload = "Scalar"}),
    registerBinary({.name = "div_floor",
                    .self = kNumbers,
                    .variants = kOutAndInPlace,
                    .aten = {"div.Tensor_mode", {"self", "other", {"rounding_mode", "floor"}}},
                    .python = {"torch.div", {"input", "other"}, {{"rounding_mode", "floor"}}}},
                   {.value = [](const Element& e) { return integralQuotient(e, true); },
                    .gradient = [](const Element& e) { return e.flat(); },
                    .integral = true,
                    .divides = true,
                    .scalarOverload = "Scalar_mode"}),
    registerBinary({.name = "div_trunc",
                    .self = kNumbers,
                    .variants = kOutAndInPlace,
                    .aten = {"div.Tensor_mode", {"self", "other", {"rounding_mode", "trunc"}}},
                    .python = {"torch.div", {"input", "other"}, {{"rounding_mode", "trunc"}}}},
                   {.value = [](const Element& e) { return integralQuotient(e, false); },
                    .gradient = [](const Element& e) { return e.flat(); },
                    .integral = true,
                    .divides = true,
                    .scalarOverload = "Scalar_mode"}),
    registerBinary({.name = "floor_divide", .self = kNumbers, .variants = kOutAndInPlace},
                   {.value = [](const Element& e) { return integralQuotient(e, true); },
                    .integral = true,
                    .divides = true}),
    registerBinary({.name = "remainder",
                    .self = kNumbers,
                    .variants = kOutAndInPlace,
                    .aten = "remainder.Tensor"},
                   {.value = [](const Element& e) { return call(flooredRemainder, e.x, e.other); },
                    .gradient = [](const Element& e) { return remainderGradient(e, true); },
                    .divides = true,
                    .scalarOverload = "Scalar"}),
    registerBinary(
        {.name = "fmod", .self = kNumbers, .variants = kOutAndInPlace, .aten = "fmod.Tensor"},
        {.value = [](const Element& e) { return call(std::fmod, e.x, e.other); },
         .gradient = [](const Element& e) { return remainderGradient(e, false); },
         .divides = true,
         .scalarOverload = "Scalar"}),
    registerBinary(
        {.name = "pow",
         .self = {.domainStart = 0, .dtypes = AcceptedDTypes::numbers},
         .variants = kOutAndInPlace,
         .aten = {"pow.Tensor_Tensor", {"self", {"exponent", From{"other"}}}}},
        {.value =
             [](const Element& e) { return isIntegral(e) ? integralPower(e) : power(e, e.other); },
         .gradient = powerGradient,
         .scalarOverload = "Tensor_Scalar"}),
};

}  // namespace
}  // namespace opdrift
