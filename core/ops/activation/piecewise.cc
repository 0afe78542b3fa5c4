// Activations made of straight or simple pieces.

#include "core/ops/kits/elementwise.h"

namespace opdrift {
namespace {

using Kind = Scalar::Kind;

Real clamped(P p, double low, double high) {
  return p.exact(std::isnan(p.x.value()) ? NAN : std::min(std::max(p.x.value(), low), high));
}

Real passesBetween(P p, double low, double high) {
  const bool pastLow = p.above(low);
  return !p.above(high) && pastLow ? p.g : p.flat();
}

// The flat piece includes its ends, even when it is only a point.
Real passesOutside(P p) { return p.above(std::abs(p.x.value()), p.s[0].value()) ? p.g : p.flat(); }

Real leaky(P p, const Real& slope) { return p.x.value() > 0 ? p.x : p.x * slope; }

Real gate(P p) { return min(max(p.x + 3, 0), 6) / 6; }

const std::array kEnrolled{
    enroll({.name = "relu6", .family = "activation", .forms = kInPlace, .python = "F.relu6"},
           {.value = [](P p) { return clamped(p, 0, 6); },
            .gradient = [](P p) { return passesBetween(p, 0, 6); },
            .exact = true}),
    enroll({.name = "hardtanh",
            .family = "activation",
            .forms = kOutAndInPlace,
            .python = "F.hardtanh",
            .backward = "hardtanh_backward g 0 min_val max_val"},
           {.value = [](P p) { return clamped(p, p.s[0].value(), p.s[1].value()); },
            .gradient = [](P p) { return passesBetween(p, p.s[0].value(), p.s[1].value()); },
            .scalars = {{"min_val", -1, Kind::exact}, {"max_val", 1, Kind::exact}},
            .exact = true,
            .ordersScalars = true}),
    enroll({.name = "clamp", .subject = kNumbers, .forms = kOutAndInPlace},
           {.value = [](P p) { return clamped(p, p.s[0].value(), p.s[1].value()); },
            .gradient = [](P p) { return passesBetween(p, p.s[0].value(), p.s[1].value()); },
            .scalars = {{"min", 0, Kind::exact, true}, {"max", 1, Kind::exact, true}},
            .exact = true}),
    enroll({.name = "threshold",
            .family = "activation",
            .forms = kOut,
            .python = "F.threshold",
            .backward = "threshold_backward g 0 threshold"},
           {.value = [](P p) { return p.x.value() <= p.s[0].value() ? p.s[1] : p.x; },
            .gradient = [](P p) { return p.above(p.s[0].value()) ? p.g : p.flat(); },
            .scalars = {{"threshold", 0, Kind::exact, true}, {"value", 0, Kind::exact, true}},
            .exact = true}),
    enroll({.name = "leaky_relu",
            .family = "activation",
            .forms = kOut,
            .python = "F.leaky_relu",
            .backward = "leaky_relu_backward g 0 negative_slope false"},
           {.value = [](P p) { return leaky(p, p.s[0]); },
            .gradient = [](P p) { return p.above(0) ? p.g : p.g * p.s[0]; },
            .scalars = {{"negative_slope", 0.01}},
            .stores = true}),
    // Outside training, the slope is the middle of its range.
    enroll({.name = "rrelu", .family = "activation", .python = "F.rrelu"},
           {.value = [](P p) { return leaky(p, (p.s[0] + p.s[1]) / 2); },
            .gradient = [](P p) { return p.above(0) ? p.g : p.g * ((p.s[0] + p.s[1]) / 2); },
            .scalars = {{"lower", 0.125, Kind::positive}, {"upper", 1.0 / 3, Kind::positive}},
            .stores = true,
            .ordersScalars = true}),
    enroll({.name = "hardshrink",
            .family = "activation",
            .forms = kOut,
            .python = "F.hardshrink",
            .backward = "hardshrink_backward g 0 lambd"},
           {.value = [](P p) { return std::abs(p.x.value()) <= p.s[0].value() ? p.exact(0) : p.x; },
            .gradient = passesOutside,
            .scalars = {{"lambd", 0.5, Kind::exactAndNotNegative}},
            .exact = true}),
    enroll({.name = "softshrink",
            .family = "activation",
            .forms = kOut,
            .python = "F.softshrink",
            .backward = "softshrink_backward g 0 lambd"},
           {.value =
                [](P p) {
                  if (std::abs(p.x.value()) <= p.s[0].value()) return p.exact(0);
                  return p.x.value() > 0 ? p.x - p.s[0] : p.x + p.s[0];
                },
            .gradient = passesOutside,
            .scalars = {{"lambd", 0.5, Kind::exactAndNotNegative}}}),
    enroll({.name = "hardsigmoid",
            .family = "activation",
            .forms = kOutAndInPlace,
            .python = "F.hardsigmoid",
            .backward = "hardsigmoid_backward g 0"},
           {.value = gate, .gradient = [](P p) { return passesBetween(p, -3, 3) / 6; }}),
    enroll({.name = "hardswish",
            .family = "activation",
            .forms = kOutAndInPlace,
            .python = "F.hardswish",
            .backward = "hardswish_backward g 0"},
           {.value =
                [](P p) {
                  return (p.x * min(max(p.x + 3, 0), 6) / 6)
                      .withIf(std::isinf(p.x.value()), doubt::kConvention);
                },
            .gradient =
                [](P p) {
                  if (!p.above(-3)) return p.flat();
                  return p.above(3) ? p.g : p.g * (p.x / 3 + 0.5);
                }}),
};

}  // namespace
}  // namespace opdrift
