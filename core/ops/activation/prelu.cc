#include "core/ops/support/binary.h"
#include "core/ops/support/kink.h"

namespace opdrift {
namespace {

Index channelsOf(const TensorType& type) { return type.rank() < 2 ? 1 : type.size(1); }

// The weight's shape, lined up with the input's channels.
Shape alignedShape(const Evaluation& node) {
  Shape aligned(node.type().rank(), 1);
  if (aligned.size() > 1) aligned[1] = node.type(1).elements();
  return aligned;
}

const double* weightsOf(const Evaluation& node) {
  const auto spread = [&] {
    return Broadcast(node.values(1), alignedShape(node), node.type().shape);
  };
  return node.remembered(spread).data();
}

struct Prelu : BoundOp {
  void draw(SampleContext& context) override {
    const Shape perChannel{channelsOf(context.self)};
    context.operandSpecs.push_back(
        {context.rng.oneOf<Shape>({{}, {1}, {1}, perChannel, perChannel, perChannel})});
  }

  Shape resultShape(Operands operands) const override {
    const TensorType& weight = operands[1].type;
    const Index channels = channelsOf(operands[0].type);
    require(weight.rank() <= 1 && (weight.elements() == 1 || weight.elements() == channels),
            "the weight's shape is ", weight.shape, "; it must be [], [1] or [", channels, ']');
    return operands[0].type.shape;
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    const double* inputs = node.values().data();
    const double* weights = weightsOf(node);
    out.setEach(node.precision, [&](Index i, const Precision& p) {
      const Bounded x = p.exact(inputs[i]);
      // At zero a kernel may take either branch, which shows only if the weight is not finite.
      return select(x.value > 0, x, weighted(x, p.exact(weights[i])));
    });
  }

  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    const double* x = node.values().data();
    const double* g = node.cotangent->values.data();
    if (operand == 1) {
      // The products are stored in a tensor before they are summed.
      const auto termAt = [&](Index i, const Precision& p) {
        return roundedToDType(weighted(p.exact(x[i] > 0 ? 0 : x[i]), p.exact(g[i])));
      };
      return sumOverBroadcast(node.precision, alignedShape(node), node.type().shape, termAt, out);
    }
    const double* weights = weightsOf(node);
    const auto leftAt = [&](Index i, const Precision& p) {
      return weighted(p.exact(weights[i]), p.exact(g[i]));
    };
    out.setEach(node.precision, [&](Index i, const Precision& p) {
      return select(x[i] > 0, p.exact(g[i]), leftAt(i, p));
    });
    const auto sidesAt = [&](Index i) {
      return Sides{leftAt(i, node.precision), node.cotangentAt(i)};
    };
    settleKinks(node, node.values(), sidesAt, out);
  }
};

const bool kRegistered = registerOp<Prelu>({.name = "prelu",
                                            .family = "activation",
                                            .core = true,
                                            .minOperands = 2,
                                            .operands = {"input", "weight"},
                                            .python = "F.prelu"});

}  // namespace
}  // namespace opdrift
