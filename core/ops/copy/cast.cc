#include "core/ops/support/movement.h"

namespace opdrift {
namespace {

struct Cast : BoundOp {
  std::string target = "f32";

  Fields fields() override { return {{"dtype", &target, true}}; }
  void draw(SampleContext& context) override { target = context.rng.pick(kDTypeNames); }
  std::optional<DType> resultDType() const override { return findDType(target); }

  Shape resultShape(Operands operands) const override {
    require(resultDType().has_value(), "dtype must be one of ", join(kDTypeNames, ", "));
    return operands[0].type.shape;
  }

  void lower(CallBuilder& calls) const override {
    calls({"to.dtype",
           {"self", {"dtype", *resultDType()}, {"non_blocking", false}, {"copy", true}},
           CppApi::method});
  }

  std::optional<PythonCall> python(const CallBuilder& /*calls*/) const override {
    return PythonCall("Tensor.to", {"input", {"dtype", *resultDType()}}, {{"copy", true}});
  }

  // A double may go to a half type directly or through float32, and the two can differ at a tie.
  static void convert(const Values& values, DType from, DType to, ExpectedTensor& out) {
    out.exact = true;
    for (Index i = 0; i < out.size(); ++i) {
      const double x = values[i];
      out.value[i] = roundTo(to, x);
      const bool fits = x > lowest(to) - 1 && x < info(to).largest + 1;
      if (isFloat(from) && !isFloat(to) && to != DType::boolean && !fits)
        out.uncertainties[i] = uncertain::kConvention;
      const double near = roundTo(DType::f32, x);
      if (isHalf(to) && near != x &&
          roundTo(to, near * (1 + 0x1p-22)) != roundTo(to, near * (1 - 0x1p-22)) && !std::isnan(x))
        out.uncertainties[i] = uncertain::kAmbiguous;
    }
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    if (isReferenceAlone(node) && isFloat(node.resultType.dtype)) {
      out.value = node.values();
    } else {
      convert(node.values(), dtype, node.resultType.dtype, out);
    }
  }

  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    out.value = node.cotangent->values;
  }

  // Alone, the reference rounds nothing between nodes.
  static bool isReferenceAlone(const Evaluation& node) { return node.result == nullptr; }
};

const bool kRegistered = registerOp<Cast>({.name = "to", .family = "copy", .self = kAnyTensor});

}  // namespace
}  // namespace opdrift
