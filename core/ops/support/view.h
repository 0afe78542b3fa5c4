// Operators that give the same elements, in the same order, another shape.
#pragma once

#include "core/ops/support/kit.h"

namespace opdrift {

class Reshaping : public BoundOp {
 public:
  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    out.value = node.values();
    out.exact = true;
  }

  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    out.value = node.cotangent->values;
    out.exact = true;
  }
};

// A shape of this rank with this many elements.
Shape drawFactors(Rng& rng, Index elements, int rank);

}  // namespace opdrift
