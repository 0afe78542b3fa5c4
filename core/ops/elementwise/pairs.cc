// The other functions of two or three numbers.

#include "core/ops/support/elementwise.h"

namespace opdrift {
namespace {

Differentiable chosen(const Element& e, bool largest, bool skipsNan) {
  const double a = e.x.value();
  const double b = e.other.value();
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) == skipsNan ? e.other : e.x;
  return (a > b) == largest ? e.x : e.other;
}

Differentiable toChosen(const Element& e, bool largest) {
  return (e.above(e.other.value()) == largest) == (e.operand == 0) ? e.grad : e.flat();
}

template <bool Largest, bool SkipsNan>
bool extremum(std::string_view name) {
  return registerBinary({.name = name, .self = kEverything, .variants = kOut},
                        {.value = [](const Element& e) { return chosen(e, Largest, SkipsNan); },
                         .gradient = [](const Element& e) { return toChosen(e, Largest); },
                         .exact = true});
}

double logAddExp(double a, double b) {
  if (std::isinf(a) && a == b) return a;
  return std::isnan(a + b) && !std::isinf(a - b)
             ? NAN
             : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

bool ternary(OpSchema info, Rule rule) {
  info.minOperands = 3;
  if (info.operands.size() < 3) info.operands = {"input", "tensor1", "tensor2"};
  return registerOp(std::move(info), std::move(rule));
}

// CUDA's kernel scales last, and a compiler may. What is not yet scaled can then overflow.
Differentiable perhapsScaledLast(const Differentiable& result, const Differentiable& unscaled) {
  const bool mayScaleLast = result.precision().cuda || result.precision().anyFormula;
  // In float64 the reference's own step overflows too, and so carries no doubt.
  const bool overflows = std::isinf(unscaled.value()) && std::isfinite(result.value());
  return result.withIf(mayScaleLast, unscaled.bounded.propagated())
      .withIf(mayScaleLast && overflows, uncertain::kOverflowInside);
}

const std::array kRegistered{
    // The CPU kernel rounds alpha, and then its product, to the stored type.
    registerBinary(
        {.name = "sub",
         .self = kNumbers,
         .variants = kOutAndInPlace,
         .aten = {"sub.Tensor", {"self", "other", "alpha"}},
         .python = {"torch.sub", {"input", "other"}, {"alpha"}}},
        {.value =
             [](const Element& e) {
               return e.x - (e.scalars[0].value() == 1 ? e.other : e.scalars[0] * e.other);
             },
         .gradient =
             [](const Element& e) { return e.operand == 0 ? e.grad : -e.grad * e.scalars[0]; },
         .scalars = {{"alpha", 1}},
         .stores = true,
         .scalarOverload = "Scalar"}),
    extremum<true, false>("maximum"),
    extremum<false, false>("minimum"),
    extremum<true, true>("fmax"),
    extremum<false, true>("fmin"),
    registerBinary({.name = "atan2",
                    .self = kEverything,
                    .resultRule = ResultDTypeRule::floating,
                    .variants = kOutAndInPlace},
                   {[](const Element& e) { return call(std::atan2, e.x, e.other); },
                    [](const Element& e) {
                      return e.grad * (e.operand == 0 ? e.other : -e.x) *
                             (1 / (square(e.x) + square(e.other)));
                    }}),
    registerBinary({.name = "hypot", .variants = kOutAndInPlace},
                   {[](const Element& e) { return call(std::hypot, e.x, e.other); },
                    [](const Element& e) {
                      const Differentiable& own = e.operand == 0 ? e.x : e.other;
                      return orAs(e.grad * (own / e.result), e.grad * own / e.result);
                    }}),
    // Not every NaN keeps its sign on the way.
    registerBinary({.name = "copysign", .variants = kOutAndInPlace, .aten = "copysign.Tensor"},
                   {.value =
                        [](const Element& e) {
                          return e.exact(std::copysign(e.x.value(), e.other.value()))
                              .withIf(std::isnan(e.other.value()), uncertain::kConvention);
                        },
                    .gradient =
                        [](const Element& e) {
                          return e.operand == 1
                                     ? e.flat()
                                     : e.grad *
                                           (e.above(0) == std::signbit(e.other.value()) ? -1 : 1);
                        },
                    .exact = true}),
    registerBinary(
        {.name = "xlogy", .variants = kOutAndInPlace, .aten = "xlogy.Tensor"},
        {.value =
             [](const Element& e) {
               return e.x.value() == 0 && !std::isnan(e.other.value()) ? e.x : e.x * log(e.other);
             },
         .gradient =
             [](const Element& e) {
               return e.operand == 0 ? (e.grad * log(e.other))
                                           .withIf(e.x.value() == 0 && e.other.value() <= 0,
                                                   uncertain::kConvention)
                                     : e.grad * e.x / e.other;
             },
         .stores = true,
         .takesLogarithm = true}),
    registerBinary({.name = "logaddexp", .roles = {Role::same, Role::same}, .variants = kOut},
                   {[](const Element& e) {
                      return call(logAddExp, e.x, e.other)
                          .widened(kFunctionRoundoffs * e.x.precision().workRoundoff);
                    },
                    [](const Element& e) {
                      return e.grad / (1 + exp(e.operand == 0 ? e.other - e.x : e.x - e.other));
                    }}),
    // Kernels start from whichever end is nearer, so both ends count towards the error.
    ternary({.name = "lerp",
             .operands = {"input", "end", "weight"},
             .variants = kOutAndInPlace,
             .aten = "lerp.Tensor"},
            {[](const Element& e) {
               const Differentiable span = e.other - e.x;
               const Differentiable fromEnd = e.other - span * (1 - e.third);
               return orAs(e.x + e.third * span, fromEnd)
                   .withIf(std::isinf(e.x.value()) || std::isinf(e.other.value()) ||
                               std::isinf(e.third.value()),
                           uncertain::kConvention);
             },
             [](const Element& e) {
               return e.grad *
                      (e.operand == 2 ? e.other - e.x : (e.operand == 0 ? 1 - e.third : e.third));
             }}),
    ternary({.name = "addcmul",
             .self = kNumbers,
             .variants = kOutAndInPlace,
             .aten = {"addcmul", {"self", "tensor1", "tensor2", "value"}}},
            {.value =
                 [](const Element& e) {
                   return perhapsScaledLast(e.x + e.scalars[0] * e.other * e.third,
                                            e.other * e.third);
                 },
             .gradient =
                 [](const Element& e) {
                   return e.operand == 0
                              ? e.grad
                              : e.grad * ((e.operand == 1 ? e.third : e.other) * e.scalars[0]);
                 },
             .scalars = {{"value", 1}}}),
    ternary({.name = "addcdiv",
             .variants = kOutAndInPlace,
             .aten = {"addcdiv", {"self", "tensor1", "tensor2", "value"}}},
            {.value =
                 [](const Element& e) {
                   return perhapsScaledLast(e.x + e.scalars[0] * e.other / e.third,
                                            e.other / e.third);
                 },
             .gradient =
                 [](const Element& e) {
                   if (e.operand == 0) return e.grad;
                   return e.operand == 1 ? e.grad * (e.scalars[0] / e.third)
                                         : -e.grad * (e.scalars[0] * e.other / square(e.third));
                 },
             .scalars = {{"value", 1}}}),
    ternary({.name = "where",
             .self = kEverything,
             .operands = {"input", "condition", "other"},
             .roles = {Role::same, Role::mask, Role::same},
             .variants = kOut,
             .aten = {"where.self", {"condition", "self", "other"}},
             .python = {"torch.where", {"condition", "input", "other"}}},
            {.value = [](const Element& e) { return e.other.value() != 0 ? e.x : e.third; },
             .gradient =
                 [](const Element& e) {
                   return (e.other.value() != 0) == (e.operand == 0) ? e.grad : e.exact(0);
                 },
             .exact = true}),
};

}  // namespace
}  // namespace opdrift
