#include "core/ops/support/kit.h"

namespace opdrift {
namespace {

// It is judged on the mask that the backend drew. Alone, the reference keeps everything.
struct Dropout : BoundOp {
  double p = 0.5;
  Index drawnFrom = 0;

  Fields fields() override { return {{"p", &p}, {"seed", &drawnFrom, true}}; }

  void draw(SampleContext& context) override {
    p = context.rng.oneOf({0.5, 0.5, 0.1, 0.1, 0.9, 0.0, 1.0});
    drawnFrom = context.rng.below(1000);
  }

  Shape resultShape(Operands operands) const override {
    require(p == 1 || (p >= 0 && p <= 0.999), "p must be from 0 to 0.999, or 1");
    require(drawnFrom >= 0, "seed must be 0 or more");
    return operands[0].type.shape;
  }

  std::optional<Index> seed() const override { return drawnFrom; }
  double scale() const { return p == 1 ? 0 : 1 / (1 - p); }

  void lowerBackward(CallBuilder& calls, Operands /*operands*/,
                     const TensorType& /*result*/) const override {
    calls(AtenCall(definition->backward)
              .with({"grad_output", {"mask", From{"indices"}}, {"scale", scale()}}));
  }

  bool keeps(const Evaluation& node, Index i) const {
    return p == 0 || (p < 1 && (node.indices == nullptr || node.indices->values[i] != 0));
  }

  void mask(const Evaluation& node, const Values& values, ExpectedTensor& out) const {
    const Precision& precision = node.precision;
    // The CUDA kernel takes the reciprocal of a rounded 1 - p.
    const Bounded factor = roundedToDType(precision.exact(scale()) * precision.exact(1));
    for (Index i = 0; i < out.size(); ++i)
      out.set(i,
              weighted(keeps(node, i) ? factor : precision.exact(0), precision.exact(values[i])));
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    mask(node, node.values(), out);
  }

  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    mask(node, node.cotangent->values, out);
  }

  // A mask that keeps far too much or too little is shown against one that keeps its share. By
  // Hoeffding's bound a sound one strays so far once in 10^15 draws.
  void laterResult(const Evaluation& node, int /*number*/, ExpectedTensor& out) const override {
    out.exact = true;
    const auto count = static_cast<double>(out.size());
    double kept = 0;
    for (Index i = 0; i < out.size(); ++i) kept += out.value[i] = keeps(node, i) ? 1 : 0;
    if (node.indices == nullptr || std::abs(kept - (1 - p) * count) <= std::sqrt(18 * count))
      return;
    for (Index i = 0; i < out.size(); ++i)
      out.value[i] = static_cast<double>(i) < (1 - p) * count ? 1 : 0;
  }
};

const bool kRegistered =
    registerOp<Dropout>({.name = "dropout",
                         .family = "activation",
                         .self = {.mayBeEmpty = false},
                         .laterResults = {{"mask", DType::boolean}},
                         .aten = {"native_dropout", {"input", "p", {"train", true}}},
                         .python = {"torch.native_dropout", {"input", "p", {"train", true}}},
                         .backward = "native_dropout_backward"});

}  // namespace
}  // namespace opdrift
