// Comparisons, and logic on truth values and on bits.

#include "core/ops/support/elementwise.h"

namespace opdrift {
namespace {

template <class Holds>
bool comparison(std::string_view name) {
  return registerBinary(
      {.name = name,
       .family = "compare",
       .self = kEverything,
       .resultRule = ResultDTypeRule::boolean,
       // Only eq and ne ignore the order of their operands.
       .testsEquality = Holds()(0, 1) == Holds()(1, 0),
       .variants = kOut,
       .aten = strCat(name, ".Tensor")},
      {.value = [](const Element& e) { return e.exact(Holds()(e.x.value(), e.other.value())); },
       .scalarOverload = "Scalar"});
}

template <class Combine>
bool logical(std::string_view name) {
  return registerBinary({.name = name,
                         .family = "compare",
                         .self = kEverything,
                         .resultRule = ResultDTypeRule::boolean,
                         .variants = kOut},
                        {[](const Element& e) {
                          return e.exact(Combine()(e.x.value() != 0, e.other.value() != 0));
                        }});
}

template <class Combine>
bool bitwise(std::string_view name) {
  const auto value = [](const Element& e) {
    // A result that was rounded up to 2^63 as it was read back is not compared.
    const auto bits = [](const Differentiable& a) {
      return static_cast<Index>(std::min(a.value(), info(DType::i64).largest));
    };
    return e.exact(static_cast<double>(Combine()(bits(e.x), bits(e.other))));
  };
  return registerBinary({.name = name,
                         .family = "compare",
                         .self = {.dtypes = AcceptedDTypes::integrals},
                         .variants = kOutAndInPlace,
                         .aten = strCat(name, ".Tensor")},
                        {.value = value, .scalarOverload = "Scalar"});
}

const std::array kRegistered{
    comparison<std::equal_to<>>("eq"),
    comparison<std::not_equal_to<>>("ne"),
    comparison<std::less<>>("lt"),
    comparison<std::less_equal<>>("le"),
    comparison<std::greater<>>("gt"),
    comparison<std::greater_equal<>>("ge"),
    logical<std::logical_and<>>("logical_and"),
    logical<std::logical_or<>>("logical_or"),
    logical<std::not_equal_to<>>("logical_xor"),
    bitwise<std::bit_and<>>("bitwise_and"),
    bitwise<std::bit_or<>>("bitwise_or"),
    bitwise<std::bit_xor<>>("bitwise_xor"),
};

}  // namespace
}  // namespace opdrift
