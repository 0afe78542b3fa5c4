// Operators that map each element of up to three broadcast tensors, each defined by one Rule.
#pragma once

#include "core/ops/kits/kit.h"
#include "core/ops/kits/real.h"

namespace opdrift {

// One element, as a rule sees it.
struct Point {
  Real x;  // The operands.
  Real b;
  Real c;
  std::array<Real, 3> s;  // The rule's scalars.
  std::string_view mode;
  // For a gradient: which operand's, the cotangent, and the result that the backend saved.
  int operand = 0;
  Real g;
  Real y;
  int side = 1;
  mutable bool atKink = false;
  bool byNumber = false;  // The second operand is the attribute `other`.

  // Whether a > b. Where they are equal, a gradient is asked for under both answers.
  bool above(double a, double b) const {
    atKink = atKink || a == b;
    return a > b || (a == b && side > 0);
  }
  bool above(double edge) const { return above(x.value(), edge); }
  Real exact(double value) const { return x.exact(value); }
  // No slope. A kernel may still multiply.
  Real flat() const { return {weighted(x.precision().exact(0), g.approx), g.tape}; }
  bool isStrict() const { return x.precision().strict; }
};
using P = const Point&;

struct Scalar {
  enum class Kind : std::uint8_t {
    finite,
    positive,
    exact,  // It is compared or copied, so the dtype must hold it.
    exactAndNotNegative,
  };

  std::string_view name;
  double value = 0;
  Kind kind = Kind::finite;
  bool required = false;
};

struct Rule {
  Real (*value)(P) = nullptr;
  Real (*gradient)(P) = nullptr;  // None for an operator without one.
  std::vector<Scalar> scalars;
  std::string_view modeName;  // An attribute that is one of `modes`, the first by default.
  std::vector<std::string> modes;
  bool exact = false;           // The result is a copy or a selection.
  bool whole = false;           // The result is a whole number.
  bool stores = false;          // Forward rounds each step to a half type, as gradients may.
  bool takesLogarithm = false;  // Of the second operand, which is so drawn positive.
  bool divides = false;         // With integers, the second operand must not hold a zero.
  bool ordersScalars = false;   // The first may not exceed the second.
  // If set, a number may stand in for the second operand, as `other`, and calls this overload.
  std::string_view scalarOverload;
};

bool enroll(OperatorInfo info, Rule rule);

// The same with two operands that are promoted to one dtype.
bool enrollBinary(OperatorInfo info, Rule rule);

inline constexpr Subject kNumbers{.takes = Takes::numbers};
inline constexpr Subject kEverything{.takes = Takes::everything};

}  // namespace opdrift
