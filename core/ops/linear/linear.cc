#include <algorithm>

#include "core/ops/support/kit.h"
#include "core/ops/support/matmul.h"

namespace opdrift {
namespace {

Index rowsOf(const TensorType& type) {
  return product(std::span(type.shape).first(type.rank() - 1));
}

MatrixView asMatrix(const HostTensor& tensor) {
  return {tensor.values.data(), rowsOf(tensor.type), tensor.type.size(-1)};
}

struct Linear : BoundOp {
  void draw(SampleContext& context) override {
    Rng& rng = context.rng;
    const Index inputs = context.self.size(-1);
    const Index most =
        2 * context.elementBudget / std::max({inputs, rowsOf(context.self), Index{1}});
    const Index outputs = rng.chance(0.02) ? 0 : rng.length(most);
    context.operandSpecs.push_back({{outputs, inputs}});
    if (rng.chance(0.6)) context.operandSpecs.push_back({{outputs}});
  }

  Shape resultShape(Operands operands) const override {
    Shape shape = operands[0].type.shape;
    const Shape& weight = operands[1].type.shape;
    require(weight.size() == 2 && weight[1] == shape.back(), "the weight's shape is ", weight,
            "; it must be [outputs,", shape.back(), ']');
    shape.back() = weight[0];
    require(operands.size() == 2 || operands[2].type.shape == Shape{weight[0]},
            "the bias must have the shape [", weight[0], ']');
    return shape;
  }

  double work(Operands operands, const TensorType& result) const override {
    return static_cast<double>(result.elements() * operands[0].type.size(-1));
  }

  std::vector<InnerCall> innerCalls(Operands /*operands*/) const override {
    constexpr int kG = InnerCall::kCotangent;
    return {{"linear", {{kG}, {1, true}}},
            {"linear", {{kG, true}, {0, true}}},
            {"linear", {{0, true}, {kG, true}}}};
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    const MatrixView weight = asMatrix(*node.operands[1]);
    const bool hasBias = node.operands.size() == 3;
    Terms terms = node.termsOf({0, 1}, weight.columns);
    terms.areIntegral =
        terms.areIntegral && (!hasBias || node.termsOf({2}, weight.columns).areIntegral);
    std::vector<Sum> sums =
        multiply(node.precision, asMatrix(*node.operands[0]), weight.transposed(), terms);
    // Unless the input is a matrix, the product may be stored before the bias is added.
    const double storedRoundings = hasBias && node.type().rank() != 2 ? 1 : 0;
    for (auto sum = sums.begin(); hasBias && sum != sums.end();) {
      for (const double bias : node.values(2)) (sum++)->add({bias});
    }
    setTotals(node.precision, sums, out, {.more = storedRoundings}, terms);
  }

  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    const MatrixView g = asMatrix(*node.cotangent);
    std::vector<Sum> sums;
    const Terms terms = operand == 2
                            ? node.termsOf({-1}, g.rows)
                            : node.termsOf({-1, 1 - operand}, operand == 0 ? g.columns : g.rows);
    if (operand == 0) {
      sums = multiply(node.precision, g, asMatrix(*node.operands[1]), terms);
    } else if (operand == 1) {
      sums = multiply(node.precision, g.transposed(), asMatrix(*node.operands[0]), terms);
    } else {
      sums.resize(g.columns);
      for (Index i = 0; i < g.rows * g.columns;) {
        for (Sum& sum : sums) sum.add(node.cotangentAt(i++));
      }
    }
    setTotals(node.precision, sums, out, {}, terms);
  }
};

const bool kRegistered = registerOp<Linear>({.name = "linear",
                                             .family = "linear",
                                             .core = true,
                                             .self = {.minRank = 1},
                                             .minOperands = 2,
                                             .operands = {"input", "weight", "bias"},
                                             .python = "F.linear"});

}  // namespace
}  // namespace opdrift
