// Operators that map each element of up to three broadcast tensors, each defined by one Rule.
#pragma once

#include "core/numerics/differentiable.h"
#include "core/ops/support/kit.h"

namespace opdrift {

// One element, as a rule sees it.
struct Element {
  Differentiable x;  // The operands.
  Differentiable other;
  Differentiable third;
  std::array<Differentiable, 3> scalars;
  std::string_view mode;
  // For a gradient: which operand's, the cotangent, and the result that the backend saved.
  int operand = 0;
  Differentiable grad;
  Differentiable result;
  int side = 1;
  mutable bool atKink = false;
  bool byNumber = false;  // The second operand is the attribute `other`.

  // Whether a > b. Where they are equal, a gradient is asked for under both answers.
  bool above(double a, double b) const {
    atKink = atKink || a == b;
    return a > b || (a == b && side > 0);
  }
  bool above(double edge) const { return above(x.value(), edge); }
  Differentiable exact(double value) const { return x.exact(value); }
  // No slope. A kernel may still multiply.
  Differentiable flat() const {
    return {weighted(x.precision().exact(0), grad.bounded), grad.tape};
  }
  bool isStrict() const { return x.precision().strict; }
};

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
  Differentiable (*value)(const Element&) = nullptr;
  Differentiable (*gradient)(const Element&) = nullptr;  // None for an operator without one.
  std::vector<Scalar> scalars;
  std::string_view modeName;  // An attribute that is one of `modes`, the first by default.
  std::vector<std::string> modes;
  bool exact = false;           // The result is a copy or a selection.
  bool integral = false;        // The result is a whole number.
  bool stores = false;          // Forward rounds each step to a half type, as gradients may.
  bool takesLogarithm = false;  // Of the second operand, which is so drawn positive.
  bool divides = false;         // With integers, the second operand must not hold a zero.
  bool ordersScalars = false;   // The first may not exceed the second.
  // If set, a number may stand in for the second operand, as `other`, and calls this overload.
  std::string_view scalarOverload;
  // For a backward operator that needs more than the one call.
  void (*lowerBackward)(CallBuilder&) = nullptr;
};

bool registerOp(OpSchema info, Rule rule);

// The same with two operands that are promoted to one dtype.
bool registerBinary(OpSchema info, Rule rule);

inline constexpr InputConstraint kNumbers{.dtypes = AcceptedDTypes::numbers};
inline constexpr InputConstraint kEverything{.dtypes = AcceptedDTypes::everything};

}  // namespace opdrift
