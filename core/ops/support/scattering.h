// What the operators that write where indices say have in common.
#pragma once

#include "core/ops/support/kit.h"

namespace opdrift {

// Writes or adds each element of a source at its target. Of several writes to one place, any may
// win.
class Scattering : public BoundOp {
 public:
  Scattering(bool adds, int source) : adds_(adds), source_(source) {}

  void forward(const Evaluation& node, ExpectedTensor& out) const override;
  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override;

 protected:
  // From an element of the source to one of the result.
  struct Write {
    Index source;
    Index target;
  };

  // The shape to which the source is broadcast.
  virtual Shape writtenShape(const Evaluation& node) const { return node.type(source_).shape; }
  // For each element of that shape, the element of the result that it goes to.
  virtual Shape targetsOf(const Evaluation& node) const = 0;
  const std::vector<Write>& writesOf(const Evaluation& node) const;

  bool adds_;

 private:
  void add(const Evaluation& node, ExpectedTensor& out) const;

  int source_;
};

// Along `dim`. The index has the source's shape, or one entry for each slice of it.
class ScatterAlong : public Scattering {
 public:
  ScatterAlong(bool adds, bool bySlice) : Scattering(adds, kSource), bySlice_(bySlice) {}

  Fields fields() override { return {{"dim", &dim_, true}}; }
  void draw(SampleContext& context) override;
  Shape resultShape(Operands operands) const override;

 protected:
  static constexpr int kSource = 2;

  Shape targetsOf(const Evaluation& node) const override;
  int axisOf(const TensorType& type) const { return checkedAxis("dim", dim_, type.rank()); }

  bool bySlice_;

 private:
  Index dim_ = 0;
};

}  // namespace opdrift
