// Signs, rounding and the classes of numbers, which are all exact.

#include "core/ops/kits/elementwise.h"

namespace opdrift {
namespace {

using Kind = Scalar::Kind;

Real flat(P p) { return p.flat(); }

bool exact(std::string_view name, Real (*value)(P), Real (*gradient)(P),
           Subject subject = kNumbers) {
  return enroll({.name = name, .subject = subject, .forms = kOutAndInPlace},
                {.value = value, .gradient = gradient, .exact = true});
}

bool test(std::string_view name, Real (*value)(P)) {
  return enroll(
      {.name = name, .family = "compare", .subject = kEverything, .gives = Gives::boolean},
      {value});
}

Real truth(P p, bool holds) { return p.exact(holds ? 1 : 0); }

Real sign(P p) {
  const double x = p.x.value();
  // NumPy gives NaN for NaN, and whether PyTorch should is disputed.
  if (std::isnan(x)) return p.isStrict() ? p.x : p.exact(0).with(doubt::kConvention);
  return p.exact(x == 0 ? 0 : std::copysign(1, x));
}

Real replaced(P p) {
  const double x = p.x.value();
  if (std::isfinite(x)) return p.x;
  return p.s[std::isnan(x) ? 0 : 1 + static_cast<int>(x < 0)];
}

const std::array kEnrolled{
    exact(
        "abs", [](P p) { return abs(p.x); }, [](P p) { return p.g * (p.above(0) ? 1 : -1); }),
    exact(
        "neg", [](P p) { return -p.x; }, [](P p) { return -p.g; }),
    exact("sign", sign, flat),
    exact(
        "ceil", [](P p) { return p.exact(std::ceil(p.x.value())); }, flat),
    exact(
        "floor", [](P p) { return p.exact(std::floor(p.x.value())); }, flat),
    exact(
        "trunc", [](P p) { return p.exact(std::trunc(p.x.value())); }, flat),
    exact(
        "round", [](P p) { return p.exact(std::nearbyint(p.x.value())); }, flat),
    exact(
        "frac", [](P p) { return p.exact(p.x.value() - std::trunc(p.x.value())); },
        [](P p) { return p.g; }, {}),
    exact("bitwise_not",
          [](P p) { return p.x.precision().dtype == DType::boolean ? 1 - p.x : -1 - p.x; }, nullptr,
          {.takes = Takes::wholes}),
    enroll({.name = "square", .subject = kNumbers, .forms = kOutAndInPlace},
           {[](P p) { return square(p.x); }, [](P p) { return p.g * (2 * p.x); }}),
    enroll({.name = "nan_to_num", .forms = kOutAndInPlace},
           {.value = replaced,
            .gradient = [](P p) { return std::isfinite(p.x.value()) ? p.g : p.flat(); },
            .scalars = {{"nan", 0, Kind::exact, true},
                        {"posinf", 2, Kind::exact, true},
                        {"neginf", -2, Kind::exact, true}},
            .exact = true}),
    test("isnan", [](P p) { return truth(p, std::isnan(p.x.value())); }),
    test("isinf", [](P p) { return truth(p, std::isinf(p.x.value())); }),
    test("isfinite", [](P p) { return truth(p, std::isfinite(p.x.value())); }),
    test("logical_not", [](P p) { return truth(p, p.x.value() == 0); }),
};

}  // namespace
}  // namespace opdrift
