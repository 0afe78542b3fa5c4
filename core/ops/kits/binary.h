// Operators on two tensors that broadcast against each other.
#pragma once

#include "core/ops/kits/kit.h"

namespace opdrift {

Shape broadcastShape(const Shape& a, const Shape& b);
// The strides under which a row-major operand has the result's shape.
Shape broadcastStrides(const Shape& operand, const Shape& result);

// A shape that broadcasts against the draft's subject.
Shape drawPartner(Draft& draft);
// An operand's values, repeated to the shape of a result.
class Broadcast {
 public:
  Broadcast(const Values& values, const Shape& shape, const Shape& result);
  const double* data() const { return repeated_.empty() ? original_ : repeated_.data(); }

 private:
  const double* original_;
  Values repeated_;
};

// Sets each element of `out`, of this shape, to the sum of the terms that were broadcast from it.
void sumOverBroadcast(const Precision& precision, const Estimate& terms, const Shape& shape,
                      const Shape& result, Estimate& out, double storedRoundings = 0);

template <class TermAt>
void sumOverBroadcast(const Precision& precision, const Shape& shape, const Shape& result,
                      TermAt termAt, Estimate& out) {
  const bool sums = product(result) != out.size();
  Estimate terms;
  if (sums) terms.reset(product(result));
  (sums ? terms : out).setEach(precision, termAt);
  if (sums) sumOverBroadcast(precision, terms, shape, result, out);
}

// `Definition` supplies `Approx value(a, b)` and `Approx gradient(operand, g, a, b)`.
template <class Definition>
class Binary : public Operation {
 public:
  void draw(Draft& draft) override {
    draft.requests.push_back({drawPartner(draft), Request::Kind::partner});
  }

  Shape resultShape(Operands operands) const override {
    return broadcastShape(operands[0].type.shape, operands[1].type.shape);
  }

  void forward(const Evaluation& node, Estimate& out) const override {
    const double* a = operandsOf(node)[0].data();
    const double* b = operandsOf(node)[1].data();
    out.setEach(node.precision, [&](Index i, const Precision& p) OPDRIFT_INLINE_CALLS {
      return self().value(p.exact(a[i]), p.exact(b[i]));
    });
  }

  void backward(const Evaluation& node, int operand, Estimate& out) const override {
    const double* g = node.cotangent->values.data();
    const double* a = operandsOf(node)[0].data();
    const double* b = operandsOf(node)[1].data();
    const auto termAt = [&](Index i, const Precision& p) OPDRIFT_INLINE_CALLS {
      return self().gradient(operand, p.exact(g[i]), p.exact(a[i]), p.exact(b[i]));
    };
    sumOverBroadcast(node.precision, node.type(operand).shape, node.resultType.shape, termAt, out);
  }

 private:
  Binary() = default;
  friend Definition;

  const Definition& self() const { return static_cast<const Definition&>(*this); }

  static const std::array<Broadcast, 2>& operandsOf(const Evaluation& node) {
    const auto spread = [&](int k) {
      return Broadcast(node.values(k), node.type(k).shape, node.resultType.shape);
    };
    return node.remembered([&] { return std::array{spread(0), spread(1)}; });
  }
};

}  // namespace opdrift
