// Comparisons, and logic on truth values and on bits.

#include "core/ops/kits/elementwise.h"

namespace opdrift {
namespace {

template <class Holds>
bool comparison(std::string_view name) {
  return enrollBinary({.name = name,
                       .family = "compare",
                       .subject = kEverything,
                       .gives = Gives::boolean,
                       .forms = kOut,
                       .aten = ".Tensor"},
                      {.value = [](P p) { return p.exact(Holds()(p.x.value(), p.b.value())); },
                       .scalarOverload = "Scalar"});
}

template <class Combine>
bool logical(std::string_view name) {
  return enrollBinary({.name = name,
                       .family = "compare",
                       .subject = kEverything,
                       .gives = Gives::boolean,
                       .forms = kOut},
                      {[](P p) { return p.exact(Combine()(p.x.value() != 0, p.b.value() != 0)); }});
}

template <class Combine>
bool bitwise(std::string_view name) {
  const auto value = [](P p) {
    // A result that was rounded up to 2^63 as it was read back is not compared.
    const auto bits = [](const Real& a) {
      return static_cast<Index>(std::min(a.value(), info(DType::i64).largest));
    };
    return p.exact(static_cast<double>(Combine()(bits(p.x), bits(p.b))));
  };
  return enrollBinary({.name = name,
                       .family = "compare",
                       .subject = {.takes = Takes::wholes},
                       .forms = kOutAndInPlace,
                       .aten = ".Tensor"},
                      {.value = value, .scalarOverload = "Scalar"});
}

const std::array kEnrolled{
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
