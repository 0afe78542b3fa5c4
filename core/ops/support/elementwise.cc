#include "core/ops/support/elementwise.h"

#include "core/ops/support/binary.h"
#include "core/ops/support/kink.h"

namespace opdrift {
namespace {

// At NaN any slope is right, but equal inputs must get the same. It is read off one element.
void settleNans(const Evaluation& node, ExpectedTensor& out) {
  const Values& g = node.cotangent->values;
  std::optional<double> slope;
  for (Index i = 0; i < out.size(); ++i) {
    const bool isModerate = std::abs(g[i]) > 0x1p-4 && std::abs(g[i]) < 0x1p4;
    if (!std::isnan(node.values()[i]) || !isModerate) continue;
    if (!slope) slope = node.gradient->values[i] / g[i];
    const double value = *slope * g[i];
    const double error =
        8 * node.precision.storeRoundoff * finiteSize(value) + 0x1p8 * node.precision.storeTiny;
    out.set(i, Bounded{value, error}.withIf(std::isinf(value), uncertain::kConvention));
  }
}

class Elementwise : public BoundOp {
 public:
  explicit Elementwise(const std::shared_ptr<const Rule>& rule) : rule_(*rule) {
    for (std::size_t i = 0; i < rule_.scalars.size(); ++i) scalars_[i] = rule_.scalars[i].value;
    if (!rule_.modes.empty()) mode_ = rule_.modes[0];
  }

  Fields fields() override {
    Fields fields;
    for (std::size_t i = 0; i < rule_.scalars.size(); ++i)
      fields.push_back({rule_.scalars[i].name, &scalars_[i], rule_.scalars[i].required, 0,
                        rule_.scalars[i].kind >= Scalar::Kind::exact});
    if (!rule_.modes.empty()) fields.push_back({rule_.modeName, &mode_});
    if (!rule_.scalarOverload.empty()) fields.push_back(other_.field());
    return fields;
  }

  void draw(SampleContext& context) override {
    Rng& rng = context.rng;
    const DType self = context.self.dtype;
    // A limit matters most where an element lies just on it.
    const bool meetsData = context.input != nullptr && !rule_.scalars.empty() && rng.chance(0.3);
    const Values data = meetsData ? storedValues(context.input->contents, context.self) : Values{};
    const double element = data.empty() ? NAN : rng.pick(data);
    for (std::size_t i = 0; i < rule_.scalars.size(); ++i) {
      if (rng.chance(0.7)) scalars_[i] = drawScalar(rng, rule_.scalars[i], self);
      if (rule_.scalars[i].kind >= Scalar::Kind::exact && std::isfinite(element) && rng.chance(0.6))
        scalars_[i] = rule_.scalars[i].kind == Scalar::Kind::exact ? element : std::abs(element);
      scalars_[i] =
          rule_.scalars[i].kind >= Scalar::Kind::exact ? roundTo(self, scalars_[i]) : scalars_[i];
    }
    if (rule_.ordersScalars && scalars_[0] > scalars_[1]) std::swap(scalars_[0], scalars_[1]);
    if (!rule_.modes.empty()) mode_ = rng.pick(rule_.modes);
    const double safeInteger = rule_.divides ? std::max(lowest(self), -1.0) : 2;
    const bool drewNumber = !rule_.scalarOverload.empty() && other_.draw(context, safeInteger);
    if (!drewNumber && definition->maxOperands() > 1) drawOperands(context);
  }

  Shape resultShape(Operands operands) const override {
    for (std::size_t i = 0; i < rule_.scalars.size(); ++i)
      checkValue(rule_.scalars[i], scalars_[i]);
    require(!rule_.ordersScalars || scalars_[0] <= scalars_[1],
            "the lower limit exceeds the upper");
    if (!rule_.modes.empty() && std::ranges::count(rule_.modes, mode_) == 0)
      refuse(rule_.modeName, " must be one of ", join(rule_.modes, ", "));
    if (!rule_.scalarOverload.empty()) checkOther(operands);
    if (rule_.divides && !isFloat(dtype)) checkDivisor(operands);
    Shape shape = operands[0].type.shape;
    for (const Operand& operand : operands) shape = broadcastShape(shape, operand.type.shape);
    return shape;
  }

  int operandsWithRows(Operands operands) const override { return operands.size() == 1 ? 1 : 0; }

  void lower(CallBuilder& calls) const override {
    calls(other_.in(calls.completed(definition->aten), rule_.scalarOverload));
  }

  void lowerBackward(CallBuilder& calls, Operands operands,
                     const TensorType& result) const override {
    rule_.lowerBackward != nullptr ? rule_.lowerBackward(calls)
                                   : BoundOp::lowerBackward(calls, operands, result);
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    Tape tape(node.precision, rule_.stores);
    Element element = pointOf(tape);
    for (Index i = 0; i < out.size(); ++i) out.set(i, rule_.value(moved(element, node, i)).bounded);
    out.exact = rule_.exact;
    out.integral = rule_.integral;
  }

  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    Tape tape(node.precision, true);
    Element element = pointOf(tape);
    element.operand = operand;
    const auto gradientAt = [&](Index i, int side) {
      moved(element, node, i).side = side;
      element.grad = tape.exact(node.cotangent->values[i]);
      element.result = tape.exact(node.result->values[i]);
      element.atKink = false;
      const bool meetsNan = std::isnan(element.x.value()) || std::isnan(element.other.value()) ||
                            std::isnan(element.third.value()) || std::isnan(element.result.value());
      const bool isPole = std::isinf(element.result.value()) && std::isfinite(element.x.value()) &&
                          std::isfinite(element.other.value()) &&
                          std::isfinite(element.third.value());
      const Bounded gradient = rule_.gradient(element).bounded;
      // Formulas that are equal for finite numbers part ways at a pole.
      return gradient.withIf(
          meetsNan || isPole ||
              (!std::isfinite(gradient.value) && !std::isnan(element.grad.value())),
          uncertain::kConvention);
    };
    ExpectedTensor terms;
    terms.reset(node.resultType.elements());
    Values kinks;
    for (Index i = 0; i < terms.size(); ++i) {
      const Bounded right = gradientAt(i, 1);
      terms.set(i, element.atKink ? either(gradientAt(i, -1), right) : right);
      if (element.atKink && kinks.size() < 4 && std::ranges::count(kinks, element.x.value()) == 0)
        kinks.push_back(element.x.value());
    }
    if (terms.size() != out.size())
      return sumOverBroadcast(node.precision, terms, node.type(operand).shape,
                              node.resultType.shape, out);
    out = std::move(terms);
    if (node.operands.size() > 1 || node.gradient == nullptr) return;
    for (const double kink : kinks) {
      Values deciding(out.size());
      for (Index i = 0; i < out.size(); ++i) deciding[i] = node.values()[i] == kink ? 0 : 1;
      settleKinks(
          node, deciding, [&](Index i) { return Sides{gradientAt(i, -1), gradientAt(i, 1)}; }, out);
    }
    settleNans(node, out);
  }

 private:
  static double drawScalar(Rng& rng, const Scalar& scalar, DType dtype) {
    using Kind = Scalar::Kind;
    if (scalar.kind == Kind::finite)
      return isFloat(dtype) ? rng.scalar() : roundTo(dtype, rng.scalar());
    if (scalar.kind == Kind::positive) return rng.oneOf({0.5, 2.0, 0.1, 10.0, 0.1 + rng.unit()});
    return scalar.kind == Kind::exact ? rng.scalar(dtype) : std::abs(roundTo(dtype, rng.scalar()));
  }

  void checkValue(const Scalar& scalar, double value) const {
    using Kind = Scalar::Kind;
    scalar.kind >= Kind::exact ? checkExact(scalar.name, value, dtype)
                               : checkScalar(scalar.name, value, dtype);
    require(!std::isnan(value), scalar.name, " must not be NaN");
    require(scalar.kind != Kind::positive || value > 0, scalar.name, " must be positive");
    require(scalar.kind != Kind::exactAndNotNegative || value >= 0, scalar.name,
            " must be 0 or more");
  }

  void drawOperands(SampleContext& context) const {
    const DType self = context.self.dtype;
    OperandSpec spec{drawPartner(context), definition->roleOf(1) == Role::promoted
                                               ? OperandSpec::Kind::partner
                                               : OperandSpec::Kind::data};
    if (rule_.divides && !isFloat(self)) {
      spec.kind = OperandSpec::Kind::given;
      spec.fill = {FillKind::choice, {1, 2, 3, 7, info(self).largest}};
      if (lowest(self) < 0)
        spec.fill.arguments.insert(spec.fill.arguments.end(), {-1, -1, -3, lowest(self)});
    }
    if (rule_.takesLogarithm) spec.kind = OperandSpec::Kind::probabilities;
    if (definition->roleOf(1) == Role::mask) spec.kind = OperandSpec::Kind::mask;
    context.operandSpecs.push_back(spec);
    if (definition->maxOperands() > 2)
      context.operandSpecs.push_back(
          {context.rng.oneOf<Shape>({context.self.shape, spec.shape, {}})});
  }

  double number() const { return other_.isGiven() ? other_.values()[0] : 0; }

  void checkOther(Operands operands) const {
    other_.check(operands, dtype);
    require(definition->name != "pow" || isFloat(dtype) || number() >= 0,
            "integers take no negative power");
  }

  void checkDivisor(Operands operands) const {
    const Input* divisor = other_.isGiven() ? nullptr : operands[1].input;
    require(divisor != nullptr || other_.isGiven(),
            "an integer divisor must be an input, so that it can be checked");
    const Values values =
        divisor != nullptr ? storedValues(divisor->contents, divisor->type) : other_.values();
    require(std::ranges::count(values, 0.0) == 0, "an integer divisor must not hold a zero");
  }

  Element pointOf(Tape& tape) const {
    const Differentiable zero = tape.exact(0);
    Element element{zero, tape.exact(number()), zero, {}, mode_, 0, zero, zero};
    for (std::size_t i = 0; i < rule_.scalars.size(); ++i)
      element.scalars[i] = zero.scalar(scalars_[i]);
    element.byNumber = other_.isGiven();
    return element;
  }

  static Element& moved(Element& element, const Evaluation& node, Index i) {
    const std::vector<Broadcast>& operands = node.remembered([&] {
      std::vector<Broadcast> spread;
      spread.reserve(node.operands.size());
      for (const HostTensor* tensor : node.operands)
        spread.emplace_back(tensor->values, tensor->type.shape, node.resultType.shape);
      return spread;
    });
    const std::array reals{&element.x, &element.other, &element.third};
    for (std::size_t k = 0; k < operands.size(); ++k)
      reals[k]->bounded.value = operands[k].data()[i];
    return element;
  }

  const Rule& rule_;
  std::array<double, 3> scalars_{};
  std::string mode_;
  OtherNumber other_;
};

}  // namespace

bool registerOp(OpSchema info, Rule rule) {
  if (info.family.empty()) info.family = "elementwise";
  info.differentiable = rule.gradient != nullptr;
  return registerOp<Elementwise>(std::move(info), std::make_shared<const Rule>(std::move(rule)));
}

bool registerBinary(OpSchema info, Rule rule) {
  if (info.operands.size() < 2) info.operands = {"input", "other"};
  info.minOperands = rule.scalarOverload.empty() ? 2 : 1;
  if (info.roles.empty()) info.roles = {Role::same, Role::promoted};
  // The usual default would also pass the attribute that stands in for the second operand.
  const Argument second(info.operands[1], From{info.operands[1]});
  Arguments attributes;
  for (const Scalar& scalar : rule.scalars) attributes.emplace_back(scalar.name, From{scalar.name});
  if (!rule.modeName.empty()) attributes.emplace_back(rule.modeName, From{rule.modeName});
  if (info.aten.name.empty()) info.aten.name = info.name;
  if (info.aten.arguments.empty()) info.aten.with({"self", second}).with(attributes);
  if (info.python.positional.empty())
    info.python = {info.python.function, {"input", second}, attributes};
  return registerOp(std::move(info), std::move(rule));
}

}  // namespace opdrift
