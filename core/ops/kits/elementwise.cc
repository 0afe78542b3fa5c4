#include "core/ops/kits/elementwise.h"

#include "core/ops/kits/binary.h"
#include "core/ops/kits/kink.h"

namespace opdrift {
namespace {

// At NaN any slope is right, but equal inputs must get the same. It is read off one element.
void settleNans(const Evaluation& node, Estimate& out) {
  const Values& g = node.cotangent->values;
  std::optional<double> slope;
  for (Index i = 0; i < out.size(); ++i) {
    const bool isModerate = std::abs(g[i]) > 0x1p-4 && std::abs(g[i]) < 0x1p4;
    if (!std::isnan(node.values()[i]) || !isModerate) continue;
    if (!slope) slope = node.gradient->values[i] / g[i];
    const double value = *slope * g[i];
    const double error =
        8 * node.precision.storeRoundoff * finiteSize(value) + 0x1p8 * node.precision.storeTiny;
    out.set(i, Approx{value, error}.withIf(std::isinf(value), doubt::kConvention));
  }
}

class Elementwise : public Operation {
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

  void draw(Draft& draft) override {
    Dice& dice = draft.dice;
    const DType subject = draft.subject.dtype;
    // A limit matters most where an element lies just on it.
    const bool meetsData = draft.input != nullptr && !rule_.scalars.empty() && dice.chance(0.3);
    const Values data = meetsData ? storedValues(draft.input->contents, draft.subject) : Values{};
    const double element = data.empty() ? NAN : dice.pick(data);
    for (std::size_t i = 0; i < rule_.scalars.size(); ++i) {
      if (dice.chance(0.7)) scalars_[i] = drawScalar(dice, rule_.scalars[i], subject);
      if (rule_.scalars[i].kind >= Scalar::Kind::exact && std::isfinite(element) &&
          dice.chance(0.6))
        scalars_[i] = rule_.scalars[i].kind == Scalar::Kind::exact ? element : std::abs(element);
      scalars_[i] = rule_.scalars[i].kind >= Scalar::Kind::exact ? roundTo(subject, scalars_[i])
                                                                 : scalars_[i];
    }
    if (rule_.ordersScalars && scalars_[0] > scalars_[1]) std::swap(scalars_[0], scalars_[1]);
    if (!rule_.modes.empty()) mode_ = dice.pick(rule_.modes);
    const double safeWhole = rule_.divides ? std::max(lowest(subject), -1.0) : 2;
    const bool drewNumber = !rule_.scalarOverload.empty() && other_.draw(draft, safeWhole);
    if (!drewNumber && definition->mostOperands() > 1) drawOperands(draft);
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

  AtenCall aten(int operands) const override {
    return other_.in(Operation::aten(other_.isGiven() ? 2 : operands), rule_.scalarOverload, dtype);
  }

  std::string python(Names operands) const override {
    return Operation::python(other_.in(operands, dtype));
  }

  void forward(const Evaluation& node, Estimate& out) const override {
    Tape tape(node.precision, rule_.stores);
    Point point = pointOf(tape);
    for (Index i = 0; i < out.size(); ++i) out.set(i, rule_.value(moved(point, node, i)).approx);
    out.exact = rule_.exact;
    out.whole = rule_.whole;
  }

  void backward(const Evaluation& node, int operand, Estimate& out) const override {
    Tape tape(node.precision, true);
    Point point = pointOf(tape);
    point.operand = operand;
    const auto gradientAt = [&](Index i, int side) {
      moved(point, node, i).side = side;
      point.g = tape.exact(node.cotangent->values[i]);
      point.y = tape.exact(node.result->values[i]);
      point.atKink = false;
      const bool meetsNan = std::isnan(point.x.value()) || std::isnan(point.b.value()) ||
                            std::isnan(point.c.value()) || std::isnan(point.y.value());
      const bool isPole = std::isinf(point.y.value()) && std::isfinite(point.x.value()) &&
                          std::isfinite(point.b.value()) && std::isfinite(point.c.value());
      const Approx gradient = rule_.gradient(point).approx;
      // Formulas that are equal for finite numbers part ways at a pole.
      return gradient.withIf(
          meetsNan || isPole || (!std::isfinite(gradient.value) && !std::isnan(point.g.value())),
          doubt::kConvention);
    };
    Estimate terms;
    terms.reset(node.resultType.elements());
    Values kinks;
    for (Index i = 0; i < terms.size(); ++i) {
      const Approx right = gradientAt(i, 1);
      terms.set(i, point.atKink ? either(gradientAt(i, -1), right) : right);
      if (point.atKink && kinks.size() < 4 && std::ranges::count(kinks, point.x.value()) == 0)
        kinks.push_back(point.x.value());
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
  static double drawScalar(Dice& dice, const Scalar& scalar, DType dtype) {
    using Kind = Scalar::Kind;
    if (scalar.kind == Kind::finite)
      return isFloat(dtype) ? dice.scalar() : roundTo(dtype, dice.scalar());
    if (scalar.kind == Kind::positive) return dice.oneOf({0.5, 2.0, 0.1, 10.0, 0.1 + dice.unit()});
    return scalar.kind == Kind::exact ? dice.scalar(dtype)
                                      : std::abs(roundTo(dtype, dice.scalar()));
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

  void drawOperands(Draft& draft) const {
    const DType subject = draft.subject.dtype;
    Request request{drawPartner(draft),
                    definition->roleOf(1) == 'p' ? Request::Kind::partner : Request::Kind::data};
    if (rule_.divides && !isFloat(subject)) {
      request.kind = Request::Kind::given;
      request.fill = {FillKind::choice, {1, 2, 3, 7, info(subject).largest}};
      if (lowest(subject) < 0)
        request.fill.arguments.insert(request.fill.arguments.end(), {-1, -1, -3, lowest(subject)});
    }
    if (rule_.takesLogarithm) request.kind = Request::Kind::probabilities;
    if (definition->roleOf(1) == 'm') request.kind = Request::Kind::mask;
    draft.requests.push_back(request);
    if (definition->mostOperands() > 2)
      draft.requests.push_back({draft.dice.oneOf<Shape>({draft.subject.shape, request.shape, {}})});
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

  Point pointOf(Tape& tape) const {
    const Real zero = tape.exact(0);
    Point point{zero, tape.exact(number()), zero, {}, mode_, 0, zero, zero};
    for (std::size_t i = 0; i < rule_.scalars.size(); ++i) point.s[i] = zero.scalar(scalars_[i]);
    point.byNumber = other_.isGiven();
    return point;
  }

  static Point& moved(Point& point, const Evaluation& node, Index i) {
    const std::vector<Broadcast>& operands = node.remembered([&] {
      std::vector<Broadcast> spread;
      spread.reserve(node.operands.size());
      for (const HostTensor* tensor : node.operands)
        spread.emplace_back(tensor->values, tensor->type.shape, node.resultType.shape);
      return spread;
    });
    const std::array reals{&point.x, &point.b, &point.c};
    for (std::size_t k = 0; k < operands.size(); ++k)
      reals[k]->approx.value = operands[k].data()[i];
    return point;
  }

  const Rule& rule_;
  std::array<double, 3> scalars_{};
  std::string mode_;
  OtherNumber other_;
};

}  // namespace

bool enroll(OperatorInfo info, Rule rule) {
  if (info.family.empty()) info.family = "elementwise";
  info.differentiable = rule.gradient != nullptr;
  return enroll<Elementwise>(std::move(info), std::make_shared<const Rule>(std::move(rule)));
}

bool enrollBinary(OperatorInfo info, Rule rule) {
  info.operands = {"input", "other"};
  info.leastOperands = rule.scalarOverload.empty() ? 2 : 1;
  if (info.roles.empty()) info.roles = "sp";
  if (info.aten.find(' ') == std::string::npos) info.aten = cat(info.name, info.aten, " 0 1");
  if (info.python.empty()) info.python = cat("torch.", info.name, " 0 1");
  return enroll(std::move(info), std::move(rule));
}

}  // namespace opdrift
