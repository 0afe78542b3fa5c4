// Functions of the maths library. Each gradient has the form that autograd gives it.

#include <numbers>

#include "core/ops/kits/elementwise.h"

namespace opdrift {
namespace {

using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::pi;

// It takes integers too, as float32.
bool function(std::string_view name, Real (*value)(P), Real (*gradient)(P),
              double domainStart = -HUGE_VAL, double domainEnd = HUGE_VAL) {
  return enroll(
      {.name = name,
       .subject = {.domainStart = domainStart, .domainEnd = domainEnd, .takes = Takes::everything},
       .gives = Gives::floating,
       .forms = kOutAndInPlace},
      {value, gradient});
}

template <double (*Function)(double)>
Real of(P p) {
  return call(Function, p.x);
}

double inverseRoot(double x) { return 1 / std::sqrt(x); }

Real rsqrt(const Real& x) { return call(inverseRoot, x); }

Real bell(P p) { return 2 * std::numbers::inv_sqrtpi * exp(-square(p.x)) * p.g; }

Real sinc(P p) {
  if (p.x.value() == 0) return p.exact(1);
  // A sine is off by as much as its argument, however small it is itself.
  const Real angle = pi * p.x;
  return call(std::sin, angle).widened(angle.approx.error) / angle;
}

const std::array kEnrolled{
    function(
        "sqrt", of<std::sqrt>, [](P p) { return p.g / (2 * p.y); }, 0),
    function(
        "rsqrt", of<inverseRoot>, [](P p) { return -0.5 * p.g * (p.y * p.y * p.y); }, 0),
    function(
        "reciprocal", [](P p) { return 1 / p.x; }, [](P p) { return -p.g * square(p.y); }),
    function(
        "exp", [](P p) { return exp(p.x); }, [](P p) { return p.g * p.y; }),
    function("exp2", of<std::exp2>, [](P p) { return p.g * p.y * ln2; }),
    function("expm1", of<std::expm1>, [](P p) { return p.g * (p.y + 1); }),
    function(
        "log", of<std::log>, [](P p) { return p.g / p.x; }, 0),
    function(
        "log2", of<std::log2>, [](P p) { return p.g / (p.x * ln2); }, 0),
    function(
        "log10", of<std::log10>, [](P p) { return p.g / (p.x * ln10); }, 0),
    function(
        "log1p", of<std::log1p>, [](P p) { return p.g / (p.x + 1); }, -1),
    function("sin", of<std::sin>, [](P p) { return p.g * call(std::cos, p.x); }),
    function("cos", of<std::cos>, [](P p) { return p.g * -call(std::sin, p.x); }),
    function("tan", of<std::tan>, [](P p) { return p.g * (1 + square(p.y)); }),
    function(
        "asin", of<std::asin>, [](P p) { return p.g * rsqrt(1 - square(p.x)); }, -1, 1),
    function(
        "acos", of<std::acos>, [](P p) { return p.g * -rsqrt(1 - square(p.x)); }, -1, 1),
    function("atan", of<std::atan>, [](P p) { return p.g / (square(p.x) + 1); }),
    function("sinh", of<std::sinh>, [](P p) { return p.g * call(std::cosh, p.x); }),
    function("cosh", of<std::cosh>, [](P p) { return p.g * call(std::sinh, p.x); }),
    function("asinh", of<std::asinh>, [](P p) { return p.g * rsqrt(square(p.x) + 1); }),
    function(
        "atanh", of<std::atanh>, [](P p) { return p.g / (1 - square(p.x)); }, -1, 1),
    function("erf", of<std::erf>, bell),
    function("erfc", of<std::erfc>, [](P p) { return -bell(p); }),
    function("sinc", sinc,
             [](P p) {
               if (p.x.value() == 0) return p.flat();
               const Real angle = pi * p.x;
               const auto wave = [&](double (*f)(double)) {
                 return call(f, angle).widened(angle.approx.error);
               };
               return p.g * ((angle * wave(std::cos) - wave(std::sin)) / (pi * square(p.x)));
             }),
    enroll(
        {.name = "logit", .subject = {.domainStart = 0, .domainEnd = 1}, .forms = kOutAndInPlace},
        {.value = [](P p) { return p.x.value() == 1 ? p.exact(HUGE_VAL) : log(p.x / (1 - p.x)); },
         .gradient = [](P p) { return p.g / (p.x * (1 - p.x)); },
         .stores = true}),
};

}  // namespace
}  // namespace opdrift
