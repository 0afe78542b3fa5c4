// Operators that sum products of two operands, and may add a third.
#pragma once

#include "core/ops/support/kit.h"

namespace opdrift {

class Bilinear : public BoundOp {
 public:
  void forward(const Evaluation& node, ExpectedTensor& out) const override;
  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override;

 protected:
  // The result is beta * bias + alpha * the sums.
  struct Parts {
    int left = 0;
    int right = 1;
    int bias = -1;
    Shape biasShape;  // As it broadcasts against the result.
    double alpha = 1;
    double beta = 1;
    // Kernels multiply the padding too, so a non-finite number may spread further than its terms.
    bool pads = false;
    // How often a partial sum is stored: for the result, and the gradients of the factors and the
    // bias.
    std::array<double, 4> roundings{};
    // A Winograd or FFT kernel may run, which spreads the largest terms' rounding over a plane.
    bool transforms = false;
  };

  // `count` terms, whose elements of the result and the two factors advance by `steps`.
  struct Run {
    std::array<Index, 3> first;
    std::array<Index, 3> steps;
    Index count;
  };

  virtual Parts partsOf(const Evaluation& node) const = 0;
  virtual void forEachRun(const Evaluation& node,
                          const std::function<void(const Run&)>& visit) const = 0;

 private:
  static Terms termsOf(int target, const Evaluation& node, const Parts& parts);
  // Into the result (0), the left factor (1) or the right (2), from the other two.
  std::vector<Sum> sumsInto(int target, const Evaluation& node, const Parts& parts,
                            Index size) const;
};

}  // namespace opdrift
