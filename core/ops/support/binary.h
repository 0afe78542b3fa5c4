// Operators on two tensors that broadcast against each other.
#pragma once

#include "core/ops/support/kit.h"

namespace opdrift {

Shape broadcastShape(const Shape& a, const Shape& b);
// The strides under which a row-major operand has the result's shape.
Shape broadcastStrides(const Shape& operand, const Shape& result);

// A shape that broadcasts against the first operand.
Shape drawPartner(SampleContext& context);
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
void sumOverBroadcast(const Precision& precision, const ExpectedTensor& terms, const Shape& shape,
                      const Shape& result, ExpectedTensor& out, double storedRoundings = 0,
                      Terms kind = {});

template <class TermAt>
void sumOverBroadcast(const Precision& precision, const Shape& shape, const Shape& result,
                      TermAt termAt, ExpectedTensor& out) {
  const bool sums = product(result) != out.size();
  ExpectedTensor terms;
  if (sums) terms.reset(product(result));
  (sums ? terms : out).setEach(precision, termAt);
  if (sums) sumOverBroadcast(precision, terms, shape, result, out);
}

// The attribute `other`: a number that stands in for the second operand.
class OtherNumber {
 public:
  Field field() { return {"other", &value_, false, 1, true}; }
  bool isGiven() const { return !value_.empty(); }
  // One value, or none.
  const Values& values() const { return value_; }

  // Sometimes gives a number. Of the whole ones under 1, most become `safeWhole`.
  bool draw(SampleContext& context, std::optional<double> safeInteger = {});
  void check(Operands operands, DType dtype) const;

  // Takes the call with two tensors. `overload` is the one that takes a number.
  AtenCall in(AtenCall call, std::string_view overload) const;

 private:
  Values value_;
};

// `Definition` supplies `Bounded value(a, b)` and `Bounded gradient(operand, g, a, b)`.
template <class Definition>
class Binary : public BoundOp {
 public:
  Fields fields() override { return {other_.field()}; }

  void draw(SampleContext& context) override {
    if (!other_.draw(context))
      context.operandSpecs.push_back({drawPartner(context), OperandSpec::Kind::partner});
  }

  Shape resultShape(Operands operands) const override {
    other_.check(operands, dtype);
    return broadcastShape(operands.front().type.shape, operands.back().type.shape);
  }

  void lower(CallBuilder& calls) const override { calls(other_.in(definition->aten, "Scalar")); }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    const double* a = operandsOf(node)[0].data();
    const double* b = operandsOf(node)[1].data();
    out.setEach(node.precision, [&](Index i, const Precision& p) OPDRIFT_INLINE_CALLS {
      return self().value(p.exact(a[i]), p.exact(b[i]));
    });
  }

  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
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

  const std::array<Broadcast, 2>& operandsOf(const Evaluation& node) const {
    const auto spread = [&](int k) {
      if (k == 1 && other_.isGiven()) return Broadcast(other_.values(), {}, node.resultType.shape);
      return Broadcast(node.values(k), node.type(k).shape, node.resultType.shape);
    };
    return node.remembered([&] { return std::array{spread(0), spread(1)}; });
  }

  OtherNumber other_;
};

}  // namespace opdrift
