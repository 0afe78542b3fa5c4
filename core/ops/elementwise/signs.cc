// Signs, rounding and the classes of numbers, which are all exact.

#include "core/ops/support/elementwise.h"

namespace opdrift {
namespace {

using Kind = Scalar::Kind;

Differentiable flat(const Element& e) { return e.flat(); }

bool exact(std::string_view name, Differentiable (*value)(const Element&),
           Differentiable (*gradient)(const Element&), InputConstraint self = kNumbers) {
  return registerOp({.name = name, .self = self, .variants = kOutAndInPlace},
                    {.value = value, .gradient = gradient, .exact = true});
}

bool test(std::string_view name, Differentiable (*value)(const Element&)) {
  return registerOp({.name = name,
                     .family = "compare",
                     .self = kEverything,
                     .resultRule = ResultDTypeRule::boolean},
                    {value});
}

Differentiable truth(const Element& e, bool holds) { return e.exact(holds ? 1 : 0); }

Differentiable sign(const Element& e) {
  const double x = e.x.value();
  // NumPy gives NaN for NaN, and whether PyTorch should is disputed.
  if (std::isnan(x)) return e.isStrict() ? e.x : e.exact(0).with(uncertain::kConvention);
  return e.exact(x == 0 ? 0 : std::copysign(1, x));
}

Differentiable replaced(const Element& e) {
  const double x = e.x.value();
  if (std::isfinite(x)) return e.x;
  return e.scalars[std::isnan(x) ? 0 : 1 + static_cast<int>(x < 0)];
}

const std::array kRegistered{
    exact(
        "abs", [](const Element& e) { return abs(e.x); },
        [](const Element& e) { return e.grad * (e.above(0) ? 1 : -1); }),
    exact(
        "neg", [](const Element& e) { return -e.x; }, [](const Element& e) { return -e.grad; }),
    exact("sign", sign, flat),
    exact(
        "ceil", [](const Element& e) { return e.exact(std::ceil(e.x.value())); }, flat),
    exact(
        "floor", [](const Element& e) { return e.exact(std::floor(e.x.value())); }, flat),
    exact(
        "trunc", [](const Element& e) { return e.exact(std::trunc(e.x.value())); }, flat),
    exact(
        "round", [](const Element& e) { return e.exact(std::nearbyint(e.x.value())); }, flat),
    exact(
        "frac", [](const Element& e) { return e.exact(e.x.value() - std::trunc(e.x.value())); },
        [](const Element& e) { return e.grad; }, {}),
    exact("bitwise_not",
          [](const Element& e) {
            return e.x.precision().dtype == DType::boolean ? 1 - e.x : -1 - e.x;
          },
          nullptr, {.dtypes = AcceptedDTypes::integrals}),
    registerOp({.name = "square", .self = kNumbers, .variants = kOutAndInPlace},
               {[](const Element& e) { return square(e.x); },
                [](const Element& e) { return e.grad * (2 * e.x); }}),
    registerOp({.name = "nan_to_num", .variants = kOutAndInPlace},
               {.value = replaced,
                .gradient =
                    [](const Element& e) { return std::isfinite(e.x.value()) ? e.grad : e.flat(); },
                .scalars = {{"nan", 0, Kind::exact, true},
                            {"posinf", 2, Kind::exact, true},
                            {"neginf", -2, Kind::exact, true}},
                .exact = true}),
    test("isnan", [](const Element& e) { return truth(e, std::isnan(e.x.value())); }),
    test("isinf", [](const Element& e) { return truth(e, std::isinf(e.x.value())); }),
    test("isfinite", [](const Element& e) { return truth(e, std::isfinite(e.x.value())); }),
    test("logical_not", [](const Element& e) { return truth(e, e.x.value() == 0); }),
};

}  // namespace
}  // namespace opdrift
