// Activations made of straight or simple pieces.

#include "core/ops/support/elementwise.h"

namespace opdrift {
namespace {

using Kind = Scalar::Kind;

Differentiable clamped(const Element& e, double low, double high) {
  return e.exact(std::isnan(e.x.value()) ? NAN : std::min(std::max(e.x.value(), low), high));
}

Differentiable passesBetween(const Element& e, double low, double high) {
  const bool pastLow = e.above(low);
  return !e.above(high) && pastLow ? e.grad : e.flat();
}

// The flat piece includes its ends, even when it is only a point.
Differentiable passesOutside(const Element& e) {
  return e.above(std::abs(e.x.value()), e.scalars[0].value()) ? e.grad : e.flat();
}

Differentiable leaky(const Element& e, const Differentiable& slope) {
  return e.x.value() > 0 ? e.x : e.x * slope;
}

Differentiable gate(const Element& e) { return min(max(e.x + 3, 0), 6) / 6; }

const std::array kRegistered{
    registerOp({.name = "relu6", .family = "activation", .variants = kInPlace, .python = "F.relu6"},
               {.value = [](const Element& e) { return clamped(e, 0, 6); },
                .gradient = [](const Element& e) { return passesBetween(e, 0, 6); },
                .exact = true}),
    registerOp({.name = "hardtanh",
                .family = "activation",
                .variants = kOutAndInPlace,
                .python = "F.hardtanh",
                .backward = {"hardtanh_backward", {"grad_output", "self", "min_val", "max_val"}}},
               {.value =
                    [](const Element& e) {
                      return clamped(e, e.scalars[0].value(), e.scalars[1].value());
                    },
                .gradient =
                    [](const Element& e) {
                      return passesBetween(e, e.scalars[0].value(), e.scalars[1].value());
                    },
                .scalars = {{"min_val", -1, Kind::exact}, {"max_val", 1, Kind::exact}},
                .exact = true,
                .ordersScalars = true}),
    registerOp({.name = "clamp", .self = kNumbers, .variants = kOutAndInPlace},
               {.value =
                    [](const Element& e) {
                      return clamped(e, e.scalars[0].value(), e.scalars[1].value());
                    },
                .gradient =
                    [](const Element& e) {
                      return passesBetween(e, e.scalars[0].value(), e.scalars[1].value());
                    },
                .scalars = {{"min", 0, Kind::exact, true}, {"max", 1, Kind::exact, true}},
                .exact = true}),
    registerOp(
        {.name = "threshold",
         .family = "activation",
         .variants = kOut,
         .python = "F.threshold",
         .backward = {"threshold_backward", {"grad_output", "self", "threshold"}}},
        {.value =
             [](const Element& e) {
               return e.x.value() <= e.scalars[0].value() ? e.scalars[1] : e.x;
             },
         .gradient =
             [](const Element& e) { return e.above(e.scalars[0].value()) ? e.grad : e.flat(); },
         .scalars = {{"threshold", 0, Kind::exact, true}, {"value", 0, Kind::exact, true}},
         .exact = true}),
    registerOp(
        {.name = "leaky_relu",
         .family = "activation",
         .variants = kOut,
         .python = "F.leaky_relu",
         .backward = {"leaky_relu_backward",
                      {"grad_output", "self", "negative_slope", {"self_is_result", false}}}},
        {.value = [](const Element& e) { return leaky(e, e.scalars[0]); },
         .gradient = [](const Element& e) { return e.above(0) ? e.grad : e.grad * e.scalars[0]; },
         .scalars = {{"negative_slope", 0.01}},
         .stores = true}),
    // Outside training, the slope is the middle of its range.
    registerOp(
        {.name = "rrelu", .family = "activation", .python = "F.rrelu"},
        {.value = [](const Element& e) { return leaky(e, (e.scalars[0] + e.scalars[1]) / 2); },
         .gradient =
             [](const Element& e) {
               return e.above(0) ? e.grad : e.grad * ((e.scalars[0] + e.scalars[1]) / 2);
             },
         .scalars = {{"lower", 0.125, Kind::positive}, {"upper", 1.0 / 3, Kind::positive}},
         .stores = true,
         .ordersScalars = true}),
    registerOp(
        {.name = "hardshrink",
         .family = "activation",
         .variants = kOut,
         .python = "F.hardshrink",
         .backward = {"hardshrink_backward", {{"grad_out", From{"grad_output"}}, "self", "lambd"}}},
        {.value =
             [](const Element& e) {
               return std::abs(e.x.value()) <= e.scalars[0].value() ? e.exact(0) : e.x;
             },
         .gradient = passesOutside,
         .scalars = {{"lambd", 0.5, Kind::exactAndNotNegative}},
         .exact = true}),
    registerOp({.name = "softshrink",
                .family = "activation",
                .variants = kOut,
                .python = "F.softshrink",
                .backward = {"softshrink_backward", {"grad_output", "self", "lambd"}}},
               {.value =
                    [](const Element& e) {
                      if (std::abs(e.x.value()) <= e.scalars[0].value()) return e.exact(0);
                      return e.x.value() > 0 ? e.x - e.scalars[0] : e.x + e.scalars[0];
                    },
                .gradient = passesOutside,
                .scalars = {{"lambd", 0.5, Kind::exactAndNotNegative}}}),
    registerOp(
        {.name = "hardsigmoid",
         .family = "activation",
         .variants = kOutAndInPlace,
         .python = "F.hardsigmoid",
         .backward = {"hardsigmoid_backward", {"grad_output", "self"}}},
        {.value = gate, .gradient = [](const Element& e) { return passesBetween(e, -3, 3) / 6; }}),
    registerOp({.name = "hardswish",
                .family = "activation",
                .variants = kOutAndInPlace,
                .python = "F.hardswish",
                .backward = {"hardswish_backward", {"grad_output", "self"}}},
               {.value =
                    [](const Element& e) {
                      return (e.x * min(max(e.x + 3, 0), 6) / 6)
                          .withIf(std::isinf(e.x.value()), uncertain::kConvention);
                    },
                .gradient =
                    [](const Element& e) {
                      if (!e.above(-3)) return e.flat();
                      return e.above(3) ? e.grad : e.grad * (e.x / 3 + 0.5);
                    }}),
};

}  // namespace
}  // namespace opdrift
