// Operators that map each element on its own.
#pragma once

#include "core/ops/support/kit.h"

namespace opdrift {

// `Definition` supplies `Bounded value(x)` and `Bounded gradient(g, x, y)`.
template <class Definition>
class Unary : public BoundOp {
 public:
  Shape resultShape(Operands operands) const override { return operands[0].type.shape; }
  int operandsWithRows(Operands /*operands*/) const override { return 1; }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    const double* x = node.values().data();
    out.setEach(node.precision, [&](Index i, const Precision& p)
                                    OPDRIFT_INLINE_CALLS { return self().value(p.exact(x[i])); });
  }

  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    const double* g = node.cotangent->values.data();
    const double* x = node.values().data();
    const double* y = node.result->values.data();
    out.setEach(node.precision, [&](Index i, const Precision& p) OPDRIFT_INLINE_CALLS {
      return self().gradient(p.exact(g[i]), p.exact(x[i]), p.exact(y[i]));
    });
  }

 private:
  Unary() = default;
  friend Definition;

  const Definition& self() const { return static_cast<const Definition&>(*this); }
};

}  // namespace opdrift
