// Activations made of exponentials.

#include <numbers>

#include "core/ops/kits/elementwise.h"

namespace opdrift {
namespace {

using Kind = Scalar::Kind;

constexpr double kSeluAlpha = 1.6732632423543772848170429916717;
constexpr double kSeluScale = 1.0507009873554804934193349852946;
constexpr double kCubic = 0.044715;
constexpr double kSqrtTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

// x times a gate that closes at minus infinity.
Real gated(P p, const Real& gate) {
  return std::isinf(p.x.value()) ? p.exact(std::max(p.x.value(), 0.0)) : p.x * gate;
}

Real softplus(const Real& x) {
  return call([](double v) { return std::max(v, 0.0) + std::log1p(std::exp(-std::abs(v))); }, x)
      .widened(x.precision().workTiny);
}

Real geluArgument(P p) { return kSqrtTwoOverPi * (p.x + kCubic * (p.x * p.x * p.x)); }

Real geluGate(P p) {
  if (p.mode == "tanh") return 0.5 * (1 + tanh(geluArgument(p)));
  // Kernels add 1 to erf, which cancels for negative x. That is disputed.
  const Real scaled = p.x * (1 / std::numbers::sqrt2);
  return 0.5 * (p.isStrict() ? call(std::erfc, -scaled) : 1 + call(std::erf, scaled));
}

Real geluGradient(P p) {
  if (p.mode != "tanh")
    return p.g * (geluGate(p) + p.x * (exp(-0.5 * square(p.x)) * (kSqrtTwoOverPi / 2)));
  const Real inner = kSqrtTwoOverPi * (1 + 3 * kCubic * square(p.x));
  return p.g * (geluGate(p) + 0.5 * p.x * (1 - square(tanh(geluArgument(p)))) * inner);
}

// Past the threshold it is the identity. Within rounding of that, either piece is right.
Real softplusPieces(P p, const Real& linear, const Real& curved) {
  const Real scaled = p.x * p.s[0];
  // Up to a high threshold, kernels let exp overflow. That is disputed too.
  const Doubts overflow = exp(scaled).approx.carried();
  if ((scaled - p.s[1]).approx.mayBeZero())
    return {either(linear.approx, curved.approx).with(overflow), p.x.tape};
  return scaled.value() > p.s[1].value() ? linear : curved.with(overflow);
}

const std::array kEnrolled{
    enroll({.name = "selu", .family = "activation", .forms = kInPlace, .python = "F.selu"},
           {.value =
                [](P p) {
                  return kSeluScale * (p.x.value() > 0 ? p.x : kSeluAlpha * call(std::expm1, p.x));
                },
            // In place, the slope comes from the result, and so has its absolute error.
            .gradient =
                [](P p) {
                  return p.above(0) ? p.g * kSeluScale
                                    : p.g * (kSeluScale * kSeluAlpha) * ((exp(p.x) - 1) + 1);
                }}),
    enroll({.name = "celu", .family = "activation", .forms = kOut, .python = "F.celu"},
           {.value =
                [](P p) { return p.x.value() > 0 ? p.x : p.s[0] * call(std::expm1, p.x / p.s[0]); },
            .gradient =
                [](P p) { return p.above(0) ? p.g : p.g / p.s[0] * p.s[0] * exp(p.x / p.s[0]); },
            .scalars = {{"alpha", 1, Kind::positive}}}),
    enroll({.name = "gelu",
            .family = "activation",
            .forms = kOutAndInPlace,
            .aten = "gelu 0 approximate=approximate",
            .python = "F.gelu",
            .backward = "gelu_backward g 0 approximate=approximate"},
           {.value = [](P p) { return gated(p, geluGate(p)); },
            .gradient = geluGradient,
            .modeName = "approximate",
            .modes = {"none", "tanh"}}),
    enroll({.name = "silu",
            .family = "activation",
            .forms = kOutAndInPlace,
            .python = "F.silu",
            .backward = "silu_backward g 0"},
           {.value = [](P p) { return gated(p, sigmoid(p.x)); },
            .gradient = [](P p) { return p.g * sigmoid(p.x) * (1 + p.x * (1 - sigmoid(p.x))); }}),
    enroll({.name = "mish",
            .family = "activation",
            .forms = kOutAndInPlace,
            .python = "F.mish",
            .backward = "mish_backward g 0"},
           {.value = [](P p) { return gated(p, tanh(softplus(p.x))); },
            .gradient =
                [](P p) {
                  const Real gate = tanh(softplus(p.x));
                  return p.g * (gate + p.x * sigmoid(p.x) * (1 - square(gate)));
                }}),
    enroll(
        {.name = "softplus",
         .family = "activation",
         .forms = kOut,
         .python = "F.softplus",
         .backward = "softplus_backward g 0 beta threshold"},
        {.value = [](P p) { return softplusPieces(p, p.x, softplus(p.x * p.s[0]) / p.s[0]); },
         .gradient =
             [](P p) {
               return softplusPieces(
                   p, p.g,
                   (p.g * sigmoid(p.x * p.s[0])).with((p.g * exp(p.x * p.s[0])).approx.carried()));
             },
         .scalars = {{"beta", 1, Kind::positive}, {"threshold", 20}}}),
    enroll({.name = "log_sigmoid",
            .family = "activation",
            .forms = kOut,
            .python = "F.logsigmoid",
            .backward = "log_sigmoid_forward 0; log_sigmoid_backward g 0 $0.1"},
           {.value = [](P p) { return -softplus(-p.x); },
            // Forward saves exp(-|x|) in the stored type, and backward takes a ratio of it from 1.
            .gradient =
                [](P p) {
                  const Real small = exp(-abs(p.x));
                  return p.g * (p.x.value() < 0 ? 1 - small / (1 + small) : small / (1 + small));
                }}),
    enroll({.name = "sigmoid",
            .family = "activation",
            .subject = kEverything,
            .gives = Gives::floating,
            .forms = kOutAndInPlace,
            .backward = "sigmoid_backward g y"},
           {.value = [](P p) { return sigmoid(p.x); },
            .gradient = [](P p) { return p.g * (1 - p.y) * p.y; }}),
    enroll({.name = "tanh",
            .family = "activation",
            .subject = kEverything,
            .gives = Gives::floating,
            .forms = kOutAndInPlace,
            .backward = "tanh_backward g y"},
           {.value = [](P p) { return tanh(p.x); },
            .gradient = [](P p) { return p.g * (1 - square(p.y)); }}),
};

}  // namespace
}  // namespace opdrift
