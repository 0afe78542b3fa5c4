// Activations made of exponentials.

#include <numbers>

#include "core/ops/support/elementwise.h"

namespace opdrift {
namespace {

using Kind = Scalar::Kind;

constexpr double kSeluAlpha = 1.6732632423543772848170429916717;
constexpr double kSeluScale = 1.0507009873554804934193349852946;
constexpr double kCubic = 0.044715;
constexpr double kSqrtTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

// x times a gate that closes at minus infinity.
Differentiable gated(const Element& e, const Differentiable& gate) {
  return std::isinf(e.x.value()) ? e.exact(std::max(e.x.value(), 0.0)) : e.x * gate;
}

Differentiable softplus(const Differentiable& x) {
  return call([](double v) { return std::max(v, 0.0) + std::log1p(std::exp(-std::abs(v))); }, x)
      .widened(x.precision().workTiny);
}

Differentiable geluArgument(const Element& e) {
  return kSqrtTwoOverPi * (e.x + kCubic * (e.x * e.x * e.x));
}

Differentiable geluGate(const Element& e) {
  if (e.mode == "tanh") return 0.5 * (1 + tanh(geluArgument(e)));
  // Kernels add 1 to erf, which cancels for negative x. That is disputed.
  const Differentiable scaled = e.x * (1 / std::numbers::sqrt2);
  return 0.5 * (e.isStrict() ? call(std::erfc, -scaled) : 1 + call(std::erf, scaled));
}

Differentiable geluGradient(const Element& e) {
  if (e.mode != "tanh")
    return e.grad * (geluGate(e) + e.x * (exp(-0.5 * square(e.x)) * (kSqrtTwoOverPi / 2)));
  const Differentiable inner = kSqrtTwoOverPi * (1 + 3 * kCubic * square(e.x));
  return e.grad * (geluGate(e) + 0.5 * e.x * (1 - square(tanh(geluArgument(e)))) * inner);
}

// Past the threshold it is the identity. Within rounding of that, either piece is right.
Differentiable softplusPieces(const Element& e, const Differentiable& linear,
                              const Differentiable& curved) {
  const Differentiable scaled = e.x * e.scalars[0];
  // Up to a high threshold, kernels let exp overflow. That is disputed too.
  const UncertaintyFlags overflow = exp(scaled).bounded.propagated();
  if ((scaled - e.scalars[1]).bounded.mayBeZero())
    return {either(linear.bounded, curved.bounded).with(overflow), e.x.tape};
  return scaled.value() > e.scalars[1].value() ? linear : curved.with(overflow);
}

const std::array kRegistered{
    registerOp({.name = "selu", .family = "activation", .variants = kInPlace, .python = "F.selu"},
               {.value =
                    [](const Element& e) {
                      return kSeluScale *
                             (e.x.value() > 0 ? e.x : kSeluAlpha * call(std::expm1, e.x));
                    },
                // In place, the slope comes from the result, and so has its absolute error.
                .gradient =
                    [](const Element& e) {
                      return e.above(0) ? e.grad * kSeluScale
                                        : e.grad * (kSeluScale * kSeluAlpha) * ((exp(e.x) - 1) + 1);
                    }}),
    registerOp({.name = "celu", .family = "activation", .variants = kOut, .python = "F.celu"},
               {.value =
                    [](const Element& e) {
                      return e.x.value() > 0 ? e.x
                                             : e.scalars[0] * call(std::expm1, e.x / e.scalars[0]);
                    },
                .gradient =
                    [](const Element& e) {
                      return e.above(0)
                                 ? e.grad
                                 : e.grad / e.scalars[0] * e.scalars[0] * exp(e.x / e.scalars[0]);
                    },
                .scalars = {{"alpha", 1, Kind::positive}}}),
    registerOp({.name = "gelu",
                .family = "activation",
                .variants = kOutAndInPlace,
                .aten = {"gelu", {"self", "approximate"}},
                .python = "F.gelu",
                .backward = {"gelu_backward", {"grad_output", "self", "approximate"}}},
               {.value = [](const Element& e) { return gated(e, geluGate(e)); },
                .gradient = geluGradient,
                .modeName = "approximate",
                .modes = {"none", "tanh"}}),
    registerOp({.name = "silu",
                .family = "activation",
                .variants = kOutAndInPlace,
                .python = "F.silu",
                .backward = {"silu_backward", {"grad_output", "self"}}},
               {.value = [](const Element& e) { return gated(e, sigmoid(e.x)); },
                .gradient =
                    [](const Element& e) {
                      return e.grad * sigmoid(e.x) * (1 + e.x * (1 - sigmoid(e.x)));
                    }}),
    registerOp({.name = "mish",
                .family = "activation",
                .variants = kOutAndInPlace,
                .python = "F.mish",
                .backward = {"mish_backward", {"grad_output", "self"}}},
               {.value = [](const Element& e) { return gated(e, tanh(softplus(e.x))); },
                .gradient =
                    [](const Element& e) {
                      const Differentiable gate = tanh(softplus(e.x));
                      return e.grad * (gate + e.x * sigmoid(e.x) * (1 - square(gate)));
                    }}),
    registerOp({.name = "softplus",
                .family = "activation",
                .variants = kOut,
                .python = "F.softplus",
                .backward = {"softplus_backward", {"grad_output", "self", "beta", "threshold"}}},
               {.value =
                    [](const Element& e) {
                      return softplusPieces(e, e.x, softplus(e.x * e.scalars[0]) / e.scalars[0]);
                    },
                .gradient =
                    [](const Element& e) {
                      return softplusPieces(
                          e, e.grad,
                          (e.grad * sigmoid(e.x * e.scalars[0]))
                              .with((e.grad * exp(e.x * e.scalars[0])).bounded.propagated()));
                    },
                .scalars = {{"beta", 1, Kind::positive}, {"threshold", 20}}}),
    registerOp(
        {.name = "log_sigmoid",
         .family = "activation",
         .variants = kOut,
         .python = "F.logsigmoid",
         .backward = "log_sigmoid_backward"},
        {.value = [](const Element& e) { return -softplus(-e.x); },
         // Forward saves exp(-|x|) in the stored type, and backward takes a ratio of it from 1.
         .gradient =
             [](const Element& e) {
               const Differentiable small = exp(-abs(e.x));
               return e.grad * (e.x.value() < 0 ? 1 - small / (1 + small) : small / (1 + small));
             },
         .lowerBackward =
             [](CallBuilder& calls) {
               const TensorRef buffer = calls({"log_sigmoid_forward", {"self"}}, 2).later(1);
               calls({"log_sigmoid_backward", {"grad_output", "self", {"buffer", buffer}}});
             }}),
    registerOp({.name = "sigmoid",
                .family = "activation",
                .self = kEverything,
                .resultRule = ResultDTypeRule::floating,
                .variants = kOutAndInPlace,
                .backward = {"sigmoid_backward", {"grad_output", "output"}}},
               {.value = [](const Element& e) { return sigmoid(e.x); },
                .gradient = [](const Element& e) { return e.grad * (1 - e.result) * e.result; }}),
    registerOp({.name = "tanh",
                .family = "activation",
                .self = kEverything,
                .resultRule = ResultDTypeRule::floating,
                .variants = kOutAndInPlace,
                .backward = {"tanh_backward", {"grad_output", "output"}}},
               {.value = [](const Element& e) { return tanh(e.x); },
                .gradient = [](const Element& e) { return e.grad * (1 - square(e.result)); }}),
};

}  // namespace
}  // namespace opdrift
