// Losses that are a formula for each term, and then a reduction.
#pragma once

#include "core/ops/support/formula.h"
#include "core/ops/support/reduction.h"

namespace opdrift {

class Loss : public Formula {
 public:
  // Composed losses store every step, and so do the kernels of the others.
  Loss() : Formula(IntermediateRounding::always) {}

  Fields fields() override {
    Fields all = ownFields();
    all.push_back(reduction_.field());
    return all;
  }

  void draw(SampleContext& context) override {
    reduction_.draw(context.rng);
    drawOwn(context);
  }

  Shape resultShape(Operands operands) const override {
    return reduction_.resultShape(termsShape(operands));
  }

  double work(Operands operands, const TensorType& /*result*/) const override {
    return 4 * kFormulaWork * static_cast<double>(operands[0].type.elements());
  }

 protected:
  virtual Fields ownFields() { return {}; }
  virtual void drawOwn(SampleContext& context) = 0;
  virtual Shape termsShape(Operands operands) const = 0;
  virtual Differentiables terms(const Inputs& in) const = 0;
  virtual Differentiable reduced(const Inputs& in, const Differentiables& all) const {
    return reduction_.isMean() ? mean(in.tape, all) : sum(in.tape, all);
  }
  const Reduction& reduction() const { return reduction_; }

  void reduce(CallBuilder& calls, TensorRef terms) const {
    if (!reduction_.isNone()) calls({reduction_.name(), {{"self", terms}}});
  }

  static void checkShapes(Operands operands, const Shape& shape) {
    for (const Operand& operand : operands)
      require(operand.type.shape == shape, "the shape ", operand.type.shape, " must be ", shape);
  }

  // A target that is 1 or -1.
  static OperandSpec signs(Shape shape) {
    return {std::move(shape), OperandSpec::Kind::given, 0, {}, {FillKind::choice, {1, -1}}};
  }

  // Refuses an operand that is not an input with such values.
  static void checkValues(std::string_view what, const Operand& operand, bool (*holds)(double)) {
    require(operand.input != nullptr &&
                std::ranges::all_of(storedValues(operand.input->contents, operand.type), holds),
            what);
  }

  static void checkSigns(const Operand& target) {
    checkValues("the target must be an input of 1 and -1", target,
                [](double x) { return std::abs(x) == 1; });
  }

 private:
  Differentiables evaluate(const Inputs& in) const override {
    const Differentiables all = terms(in);
    return reduction_.isNone() ? all : Differentiables{reduced(in, all)};
  }

  Reduction reduction_;
};

}  // namespace opdrift
