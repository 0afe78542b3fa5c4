// Operators whose gradient follows from their forward formula.
#pragma once

#include "core/numerics/differentiable.h"
#include "core/ops/support/kit.h"

namespace opdrift {

// Where a kernel rounds its steps to a half type.
enum class IntermediateRounding : std::uint8_t {
  never,
  inBackward,  // Forward is one kernel. Backward is composed, or starts from rounded statistics.
  inBackwardAndOnCuda,  // There, forward starts from rounded statistics too.
  always,               // It is composed of other operators.
};

struct Inputs {
  const Evaluation& node;
  Tape& tape;
  std::vector<Differentiables> operands;
  bool inBackward;

  const Differentiables& operator[](int operand) const { return operands[operand]; }
  bool has(int operand) const { return operand < std::ssize(operands); }
  const TensorType& type(int operand = 0) const { return node.type(operand); }
};

// Formulas that are equal for finite numbers part ways at an infinity, and their gradients at NaN
// too. So what depends on one is not comparable, unless the operator says otherwise.
class Formula : public BoundOp {
 public:
  explicit Formula(IntermediateRounding stores) : stores_(stores) {}

  void forward(const Evaluation& node, ExpectedTensor& out) const override;
  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override;

 protected:
  // For backward it may give nothing, which leaves every gradient not comparable.
  virtual Differentiables evaluate(const Inputs& in) const = 0;
  // Whether this input leaves the forward result to convention.
  virtual bool isConventional(double value) const { return std::isinf(value); }
  virtual InPlace sumsInPlace() const { return InPlace::none; }

 private:
  Inputs inputsOf(const Evaluation& node, Tape& tape, bool inBackward) const;

  IntermediateRounding stores_;
};

// Each step of a formula costs as much as this many terms of a matrix product.
inline constexpr double kFormulaWork = 12;

}  // namespace opdrift
