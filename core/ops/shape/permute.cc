#include "core/ops/support/kit.h"

namespace opdrift {
namespace {

struct Permute : BoundOp {
  Shape dims;

  Fields fields() override { return {{"dims", &dims, true}}; }
  void draw(SampleContext& context) override {
    dims = context.rng.permutation(context.self.rank());
  }

  Shape permuted(const Shape& sizes) const {
    Shape result;
    for (const Index axis : dims) result.push_back(sizes[axis]);
    return result;
  }

  Shape resultShape(Operands operands) const override {
    const TensorType& input = operands[0].type;
    require(isPermutation(dims, input.rank()), "dims must name each of the operand's ",
            input.rank(), " axes once, counted from 0");
    return permuted(input.shape);
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    out.exact = true;
    forEachOffset(node.resultType.shape, permuted(contiguousStrides(node.type().shape)),
                  [&](Index to, Index from) { out.value[to] = node.values()[from]; });
  }

  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    out.exact = true;
    forEachOffset(node.resultType.shape, permuted(contiguousStrides(node.type().shape)),
                  [&](Index to, Index from) { out.value[from] = node.cotangent->values[to]; });
  }
};

const bool kRegistered = registerOp<Permute>({.name = "permute",
                                              .family = "shape",
                                              .core = true,
                                              .self = {.dtypes = AcceptedDTypes::everything},
                                              .python = {"Tensor.permute", {"input", "dims"}}});

}  // namespace
}  // namespace opdrift
