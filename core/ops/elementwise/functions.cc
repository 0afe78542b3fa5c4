// Functions of the maths library. Each gradient has the form that autograd gives it.

#include <numbers>

#include "core/ops/support/elementwise.h"

namespace opdrift {
namespace {

using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::pi;

// It takes integers too, as float32.
bool function(std::string_view name, Differentiable (*value)(const Element&),
              Differentiable (*gradient)(const Element&), double domainStart = -HUGE_VAL,
              double domainEnd = HUGE_VAL) {
  return registerOp({.name = name,
                     .self = {.domainStart = domainStart,
                              .domainEnd = domainEnd,
                              .dtypes = AcceptedDTypes::everything},
                     .resultRule = ResultDTypeRule::floating,
                     .variants = kOutAndInPlace},
                    {value, gradient});
}

template <double (*Function)(double)>
Differentiable of(const Element& e) {
  return call(Function, e.x);
}

double inverseRoot(double x) { return 1 / std::sqrt(x); }

Differentiable rsqrt(const Differentiable& x) { return call(inverseRoot, x); }

Differentiable bell(const Element& e) {
  return 2 * std::numbers::inv_sqrtpi * exp(-square(e.x)) * e.grad;
}

Differentiable sinc(const Element& e) {
  if (e.x.value() == 0) return e.exact(1);
  // A sine is off by as much as its argument, however small it is itself.
  const Differentiable angle = pi * e.x;
  return call(std::sin, angle).widened(angle.bounded.error) / angle;
}

const std::array kRegistered{
    function(
        "sqrt", of<std::sqrt>, [](const Element& e) { return e.grad / (2 * e.result); }, 0),
    function(
        "rsqrt", of<inverseRoot>,
        [](const Element& e) { return -0.5 * e.grad * (e.result * e.result * e.result); }, 0),
    function(
        "reciprocal", [](const Element& e) { return 1 / e.x; },
        [](const Element& e) { return -e.grad * square(e.result); }),
    function(
        "exp", [](const Element& e) { return exp(e.x); },
        [](const Element& e) { return e.grad * e.result; }),
    function("exp2", of<std::exp2>, [](const Element& e) { return e.grad * e.result * ln2; }),
    function("expm1", of<std::expm1>, [](const Element& e) { return e.grad * (e.result + 1); }),
    function(
        "log", of<std::log>, [](const Element& e) { return e.grad / e.x; }, 0),
    function(
        "log2", of<std::log2>, [](const Element& e) { return e.grad / (e.x * ln2); }, 0),
    function(
        "log10", of<std::log10>, [](const Element& e) { return e.grad / (e.x * ln10); }, 0),
    function(
        "log1p", of<std::log1p>, [](const Element& e) { return e.grad / (e.x + 1); }, -1),
    function("sin", of<std::sin>, [](const Element& e) { return e.grad * call(std::cos, e.x); }),
    function("cos", of<std::cos>, [](const Element& e) { return e.grad * -call(std::sin, e.x); }),
    registerOp({.name = "tan",
                .self = {.dtypes = AcceptedDTypes::everything},
                .resultRule = ResultDTypeRule::floating,
                .periodOfPoles = pi,
                .variants = kOutAndInPlace},
               {of<std::tan>, [](const Element& e) { return e.grad * (1 + square(e.result)); }}),
    function(
        "asin", of<std::asin>, [](const Element& e) { return e.grad * rsqrt(1 - square(e.x)); }, -1,
        1),
    function(
        "acos", of<std::acos>, [](const Element& e) { return e.grad * -rsqrt(1 - square(e.x)); },
        -1, 1),
    function("atan", of<std::atan>, [](const Element& e) { return e.grad / (square(e.x) + 1); }),
    function("sinh", of<std::sinh>, [](const Element& e) { return e.grad * call(std::cosh, e.x); }),
    function("cosh", of<std::cosh>, [](const Element& e) { return e.grad * call(std::sinh, e.x); }),
    function("asinh", of<std::asinh>,
             [](const Element& e) { return e.grad * rsqrt(square(e.x) + 1); }),
    function(
        "atanh", of<std::atanh>, [](const Element& e) { return e.grad / (1 - square(e.x)); }, -1,
        1),
    function("erf", of<std::erf>, bell),
    function("erfc", of<std::erfc>, [](const Element& e) { return -bell(e); }),
    function("sinc", sinc,
             [](const Element& e) {
               if (e.x.value() == 0) return e.flat();
               const Differentiable angle = pi * e.x;
               const auto wave = [&](double (*f)(double)) {
                 return call(f, angle).widened(angle.bounded.error);
               };
               return e.grad * ((angle * wave(std::cos) - wave(std::sin)) / (pi * square(e.x)));
             }),
    registerOp(
        {.name = "logit", .self = {.domainStart = 0, .domainEnd = 1}, .variants = kOutAndInPlace},
        {.value =
             [](const Element& e) {
               return e.x.value() == 1 ? e.exact(HUGE_VAL) : log(e.x / (1 - e.x));
             },
         .gradient = [](const Element& e) { return e.grad / (e.x * (1 - e.x)); },
         .stores = true}),
};

}  // namespace
}  // namespace opdrift
