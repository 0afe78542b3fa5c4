// Operators that reduce some axes.
#pragma once

#include "core/numerics/differentiable.h"
#include "core/ops/support/kit.h"

namespace opdrift {

// The elements that differ only along some axes, in the row-major order of the others.
class Groups {
 public:
  Groups(const Shape& shape, const Shape& axes);

  Index count() const { return count_; }
  std::span<const Index> operator[](Index group) const {
    return std::span(members_).subspan(group * length_, length_);
  }

  template <class Item>
  std::vector<Item> pick(const std::vector<Item>& items, Index group) const {
    std::vector<Item> picked;
    picked.reserve(length_);
    for (const Index i : (*this)[group]) picked.push_back(items[i]);
    return picked;
  }

 private:
  Index count_ = 1;
  Index length_ = 1;
  std::vector<Index> members_;
};

// The attributes `dim` and `keepdim`.
class ReducedAxes {
 public:
  explicit ReducedAxes(bool several) : several_(several) {}

  Fields fields();
  void draw(SampleContext& context);
  Shape resultShape(const TensorType& input) const;
  Groups groups(const TensorType& input) const { return {input.shape, axesOf(input)}; }

 private:
  Shape axesOf(const TensorType& input) const;

  bool several_;
  Shape dims_;
  Index dim_ = 0;
  bool keepdim_ = false;
};

template <class Base>
class Reducing : public Base {
 public:
  template <class... Arguments>
  explicit Reducing(bool severalAxes, Arguments... arguments)
      : Base(arguments...), axes_(severalAxes) {}

  Fields fields() override { return axes_.fields(); }
  void draw(SampleContext& context) override { axes_.draw(context); }
  Shape resultShape(Operands operands) const override {
    return axes_.resultShape(operands[0].type);
  }

 protected:
  Groups groups(const TensorType& input) const { return axes_.groups(input); }

 private:
  ReducedAxes axes_;
};

// Whether a product of these, taken in some order, may leave the range of the stored type.
bool mayLeaveRange(const Values& factors, const Precision& precision);

// Backward multiplies the cotangent by a power of the input, and divides by that of the norm, which
// may leave the range.
Differentiable normInBackward(const Differentiable& norm, double order,
                              const HostTensor& cotangent);

}  // namespace opdrift
