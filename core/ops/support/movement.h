// Operators that only move elements about.
#pragma once

#include "core/ops/support/kit.h"

namespace opdrift {

inline constexpr InputConstraint kAnyTensor{.dtypes = AcceptedDTypes::everything};
inline constexpr InputConstraint kAnyAxes{.minRank = 1, .dtypes = AcceptedDTypes::everything};

// Each element of the result is a copy of one element of an operand, or a constant.
class Movement : public BoundOp {
 public:
  void forward(const Evaluation& node, ExpectedTensor& out) const override;
  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override;

 protected:
  static constexpr int kFill = -1;

  // Turns the coordinates of the result's `i`th element into those of its source, and says which
  // operand that is.
  virtual int locate(const Evaluation& node, Index i, Shape& at) const = 0;
  virtual double fill() const { return 0; }
  // Whether backward adds the shares of a repeated element one by one, in the stored type.
  virtual bool addsInPlace() const { return true; }

 private:
  struct Source {
    int operand;
    Index element;
  };

  const std::vector<Source>& sourcesOf(const Evaluation& node) const;
};

// With the attribute `dim`.
class MovementAlong : public Movement {
 public:
  Fields fields() override { return {{"dim", &dim_, true}}; }
  void draw(SampleContext& context) override { dim_ = context.rng.axis(context.self.shape); }

 protected:
  int axisOf(const TensorType& type, int more = 0) const {
    return checkedAxis("dim", dim_, type.rank() + more);
  }
  Fields fieldsWith(std::initializer_list<Field> more) {
    Fields all = MovementAlong::fields();
    all.insert(all.end(), more);
    return all;
  }

 private:
  Index dim_ = 0;
};

// Refuses a count outside this range.
void checkCount(std::string_view name, Index count, Index least,
                Index most = limits::kTensorElements);

}  // namespace opdrift
