// The other functions of two or three numbers.

#include "core/ops/kits/elementwise.h"

namespace opdrift {
namespace {

Real chosen(P p, bool largest, bool skipsNan) {
  const double a = p.x.value();
  const double b = p.b.value();
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) == skipsNan ? p.b : p.x;
  return (a > b) == largest ? p.x : p.b;
}

Real toChosen(P p, bool largest) {
  return (p.above(p.b.value()) == largest) == (p.operand == 0) ? p.g : p.flat();
}

template <bool Largest, bool SkipsNan>
bool extremum(std::string_view name) {
  return enrollBinary({.name = name, .subject = kEverything, .forms = kOut},
                      {.value = [](P p) { return chosen(p, Largest, SkipsNan); },
                       .gradient = [](P p) { return toChosen(p, Largest); },
                       .exact = true});
}

double logAddExp(double a, double b) {
  if (std::isinf(a) && a == b) return a;
  return std::isnan(a + b) && !std::isinf(a - b)
             ? NAN
             : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

bool ternary(OperatorInfo info, Rule rule) {
  info.leastOperands = 3;
  if (info.operands.size() < 3) info.operands = {"input", "tensor1", "tensor2"};
  return enroll(std::move(info), std::move(rule));
}

// There, what is not yet scaled can overflow.
Real scaledLastOnCuda(const Real& result, const Real& unscaled) {
  const bool isCuda = result.precision().cuda;
  // In float64 the reference's own step overflows too, and so carries no doubt.
  const bool overflows = std::isinf(unscaled.value()) && std::isfinite(result.value());
  return result.withIf(isCuda, unscaled.approx.carried())
      .withIf(isCuda && overflows, doubt::kOverflowInside);
}

const std::array kEnrolled{
    // The CPU kernel rounds alpha, and then its product, to the stored type.
    enrollBinary({.name = "sub",
                  .subject = kNumbers,
                  .forms = kOutAndInPlace,
                  .aten = "sub.Tensor 0 1 alpha=alpha",
                  .python = "torch.sub 0 1 alpha=alpha"},
                 {.value = [](P p) { return p.x - (p.s[0].value() == 1 ? p.b : p.s[0] * p.b); },
                  .gradient = [](P p) { return p.operand == 0 ? p.g : -p.g * p.s[0]; },
                  .scalars = {{"alpha", 1}},
                  .stores = true,
                  .scalarOverload = "Scalar"}),
    extremum<true, false>("maximum"),
    extremum<false, false>("minimum"),
    extremum<true, true>("fmax"),
    extremum<false, true>("fmin"),
    enrollBinary({.name = "atan2",
                  .subject = kEverything,
                  .gives = Gives::floating,
                  .forms = kOutAndInPlace},
                 {[](P p) { return call(std::atan2, p.x, p.b); },
                  [](P p) {
                    return p.g * (p.operand == 0 ? p.b : -p.x) * (1 / (square(p.x) + square(p.b)));
                  }}),
    enrollBinary({.name = "hypot", .forms = kOutAndInPlace},
                 {[](P p) { return call(std::hypot, p.x, p.b); },
                  [](P p) {
                    const Real& own = p.operand == 0 ? p.x : p.b;
                    return orAs(p.g * (own / p.y), p.g * own / p.y);
                  }}),
    // Not every NaN keeps its sign on the way.
    enrollBinary({.name = "copysign", .forms = kOutAndInPlace, .aten = ".Tensor"},
                 {.value =
                      [](P p) {
                        return p.exact(std::copysign(p.x.value(), p.b.value()))
                            .withIf(std::isnan(p.b.value()), doubt::kConvention);
                      },
                  .gradient =
                      [](P p) {
                        return p.operand == 1
                                   ? p.flat()
                                   : p.g * (p.above(0) == std::signbit(p.b.value()) ? -1 : 1);
                      },
                  .exact = true}),
    enrollBinary({.name = "xlogy", .forms = kOutAndInPlace, .aten = ".Tensor"},
                 {.value =
                      [](P p) {
                        return p.x.value() == 0 && !std::isnan(p.b.value()) ? p.x : p.x * log(p.b);
                      },
                  .gradient =
                      [](P p) {
                        return p.operand == 0 ? (p.g * log(p.b))
                                                    .withIf(p.x.value() == 0 && p.b.value() <= 0,
                                                            doubt::kConvention)
                                              : p.g * p.x / p.b;
                      },
                  .stores = true,
                  .takesLogarithm = true}),
    enrollBinary({.name = "logaddexp", .roles = "ss", .forms = kOut},
                 {[](P p) {
                    return call(logAddExp, p.x, p.b)
                        .widened(kFunctionRoundoffs * p.x.precision().workRoundoff);
                  },
                  [](P p) { return p.g / (1 + exp(p.operand == 0 ? p.b - p.x : p.x - p.b)); }}),
    // Kernels start from whichever end is nearer, so both ends count towards the error.
    ternary({.name = "lerp",
             .operands = {"input", "end", "weight"},
             .forms = kOutAndInPlace,
             .aten = "lerp.Tensor"},
            {[](P p) {
               const Real span = p.b - p.x;
               const Real fromEnd = p.b - span * (1 - p.c);
               return orAs(p.x + p.c * span, fromEnd)
                   .withIf(std::isinf(p.x.value()) || std::isinf(p.b.value()) ||
                               std::isinf(p.c.value()),
                           doubt::kConvention);
             },
             [](P p) {
               return p.g * (p.operand == 2 ? p.b - p.x : (p.operand == 0 ? 1 - p.c : p.c));
             }}),
    ternary({.name = "addcmul",
             .subject = kNumbers,
             .forms = kOutAndInPlace,
             .aten = "addcmul 0 1 2 value=value"},
            {.value = [](P p) { return scaledLastOnCuda(p.x + p.s[0] * p.b * p.c, p.b * p.c); },
             .gradient =
                 [](P p) {
                   return p.operand == 0 ? p.g : p.g * ((p.operand == 1 ? p.c : p.b) * p.s[0]);
                 },
             .scalars = {{"value", 1}}}),
    ternary({.name = "addcdiv", .forms = kOutAndInPlace, .aten = "addcdiv 0 1 2 value=value"},
            {.value = [](P p) { return scaledLastOnCuda(p.x + p.s[0] * p.b / p.c, p.b / p.c); },
             .gradient =
                 [](P p) {
                   if (p.operand == 0) return p.g;
                   return p.operand == 1 ? p.g * (p.s[0] / p.c)
                                         : -p.g * (p.s[0] * p.b / square(p.c));
                 },
             .scalars = {{"value", 1}}}),
    ternary(
        {.name = "where",
         .subject = kEverything,
         .operands = {"input", "condition", "other"},
         .roles = "sms",
         .forms = kOut,
         .aten = "where.self 1 0 2",
         .python = "torch.where 1 0 2"},
        {.value = [](P p) { return p.b.value() != 0 ? p.x : p.c; },
         .gradient = [](P p) { return (p.b.value() != 0) == (p.operand == 0) ? p.g : p.exact(0); },
         .exact = true}),
};

}  // namespace
}  // namespace opdrift
