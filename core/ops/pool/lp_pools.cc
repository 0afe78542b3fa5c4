// Power-average pooling, as Python composes it.

#include "core/ops/support/formula.h"
#include "core/ops/support/window.h"

namespace opdrift {
namespace {

struct LpPool : Formula {
  int axes;
  SlidingWindow window;
  double order = 2;

  explicit LpPool(int count)
      : Formula(IntermediateRounding::always),
        axes(count),
        window(count, /*dilates=*/false, /*pads=*/false) {}

  Fields fields() override {
    Fields fields = window.fields();
    fields.push_back({"norm_type", &order});
    return fields;
  }

  void draw(SampleContext& context) override {
    window.draw(context);
    order = context.rng.oneOf({1.0, 2.0, 2.0, 3.0, 4.0, 1.5});
  }

  Shape resultShape(Operands operands) const override {
    checkExact("norm_type", order, DType::bf16);
    require(order >= 1 && order <= 8, "norm_type must be from 1 to 8");
    const Shape shape = window.resultShape(operands[0].type);
    require(window.fitsUnpadded(operands[0].type), "the kernel must fit the input");
    return shape;
  }

  double work(Operands operands, const TensorType& result) const override {
    return 3 * kFormulaWork * window.work(operands[0].type, result);
  }

  void lower(CallBuilder& calls) const override {
    double area = 1;
    for (const Index length : window.kernel()) area *= static_cast<double>(length);
    const TensorRef powers = calls({"pow.Tensor_Scalar", {"self", {"exponent", order}}});
    const TensorRef mean = calls({strCat("avg_pool", axes, 'd'),
                                  {{"self", powers},
                                   {"kernel_size", From{"kernel"}},
                                   "stride",
                                   {"padding", Shape(axes, 0)},
                                   "ceil_mode"}});
    const TensorRef sign = calls({"sign", {{"self", mean}}});
    TensorRef sum = calls({"relu", {{"self", calls({"abs", {{"self", mean}}})}}});
    sum = calls({"mul.Tensor", {{"self", sign}, {"other", sum}}});
    sum = calls({"mul.Scalar", {{"self", sum}, {"other", area}}});
    calls({"pow.Tensor_Scalar", {{"self", sum}, {"exponent", 1 / order}}});
  }

  // In one axis Python takes the kernel as a lone number.
  std::optional<PythonCall> python(const CallBuilder& /*calls*/) const override {
    const Shape& kernel = window.kernel();
    return PythonCall(strCat("F.", definition->name),
                      {"input",
                       "norm_type",
                       {"kernel_size", axes > 1 ? Argument::Value(kernel) : kernel[0]}},
                      {"ceil_mode"})
        .with("stride", window.stride(), {});
  }

  Differentiables evaluate(const Inputs& in) const override {
    Differentiables powers = in[0];
    for (Differentiable& x : powers) x = pow(x, order);
    Differentiables results;
    forEachWindow(in.type(), window.windows(in.type()), [&](const Shape& members) {
      Differentiables terms;
      for (const Index i : members) terms.push_back(powers[i]);
      // A window that overhangs is scaled up to the kernel's size.
      const Differentiable average = mean(in.tape, terms);
      const Differentiable total = average * static_cast<double>(product(window.kernel()));
      // The signs that Python puts round the average have no slope at 0 or at NaN.
      const bool isFlat = average.bounded.mayBeZero() || std::isnan(average.value());
      UncertaintyFlags uncertainties = in.inBackward && isFlat ? uncertain::kConvention : 0;
      // Odd powers can cancel, and the root of a sum below 0 is NaN.
      const auto isNegative = [](const Differentiable& term) { return term.value() < 0; };
      if (isFlat && order > 1 && std::ranges::any_of(terms, isNegative))
        uncertainties |= uncertain::kMayBeNonFinite;
      results.push_back(pow(total * in.tape.exact(1).with(uncertainties), 1 / order));
    });
    return results;
  }

  // An element outside every window still gets its power's slope times zero.
  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    Formula::backward(node, operand, out);
    for (Index i = 0; i < out.size(); ++i) {
      const double slope = order * std::pow(node.values()[i], order - 1);
      if (!(2 * std::abs(slope) < node.precision.storeLargest))
        out.uncertainties[i] |= uncertain::kMayBeNonFinite;
    }
  }

  InPlace sumsInPlace() const override { return InPlace::operands; }
};

bool lpPool(std::string_view name, int axes) {
  return registerOp<LpPool>({.name = name,
                             .family = "pool",
                             .self = {.minRank = axes + 1,
                                      .maxRank = axes + 2,
                                      .isImage = true,
                                      .domainStart = 0,
                                      .mayBeEmpty = false}},
                            axes);
}

const std::array kRegistered{lpPool("lp_pool1d", 1), lpPool("lp_pool2d", 2),
                             lpPool("lp_pool3d", 3)};

}  // namespace
}  // namespace opdrift
