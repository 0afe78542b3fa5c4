// Operators that work along one axis, and the normaliser that the softmax family shares.
#pragma once

#include "core/ops/support/kit.h"

namespace opdrift {

// The elements that differ only in their position along the axis.
struct Lane {
  Index first;
  Index stride;
  Index length;

  Index operator[](Index position) const { return first + position * stride; }
};

// In the row-major order of the other axes.
std::vector<Lane> lanesOf(const TensorType& type, int axis);

// For each element, the sum of the terms in its lane.
ExpectedTensor sumAlong(const std::vector<Lane>& lanes, const ExpectedTensor& terms,
                        const Precision& p);

// For each element: the largest in its lane, exp(x - largest), and the lane's sum of those. A lane
// with no finite maximum gives NaN.
struct Normaliser {
  Normaliser(const Values& values, const std::vector<Lane>& lanes);

  Values largest;
  Values powers;
  Values sum;
};

// Sets `out` to log_softmax of the node's first operand.
void logSoftmax(const Evaluation& node, const std::vector<Lane>& lanes,
                const Normaliser& normaliser, bool isLastAxis, ExpectedTensor& out);

class AlongAxis : public BoundOp {
 public:
  explicit AlongAxis(std::string_view name) : name_(name) {}

  Fields fields() override { return {{"dim", &dim_, true}}; }
  void draw(SampleContext& context) override { dim_ = context.rng.axis(context.self.shape); }
  Shape resultShape(Operands operands) const override {
    axisOf(operands[0].type);
    return operands[0].type.shape;
  }
  int operandsWithRows(Operands operands) const override {
    return axisOf(operands[0].type) > 0 ? 1 : 0;
  }
  void lowerBackward(CallBuilder& calls, Operands /*operands*/,
                     const TensorType& /*result*/) const override {
    calls(AtenCall(definition->backward)
              .with({"grad_output", "output", "dim", {"input_dtype", dtype}}));
  }

  void lower(CallBuilder& calls) const override { calls({strCat(name_, ".int"), {"self", "dim"}}); }
  std::optional<PythonCall> python(const CallBuilder& /*calls*/) const override {
    return PythonCall(strCat("F.", name_), {"input"}, {"dim"});
  }

 protected:
  Index dim() const { return dim_; }
  int axisOf(const TensorType& type) const { return checkedAxis("dim", dim_, type.rank()); }
  std::vector<Lane> lanes(const Evaluation& node) const {
    return lanesOf(node.type(), axisOf(node.type()));
  }

 private:
  std::string_view name_;
  Index dim_ = 0;
};

}  // namespace opdrift
