// Losses with one term for each element.

#include "core/ops/support/loss.h"

namespace opdrift {
namespace {

enum class Target : std::uint8_t { data, unit, signs };

// One element of each operand, and the loss's own attribute.
struct Element {
  Differentiable x;
  Differentiable target;
  const Differentiable* third;  // Null if the node has none.
  const Differentiable* fourth;
  double setting;
  bool flag;
};
using E = const Element&;

struct Recipe {
  Differentiable (*term)(E);
  Target target = Target::data;
  std::string_view setting;  // Positive, and 1 by default.
  std::string_view flag;
};

struct Pointwise : Loss {
  Recipe recipe;
  double setting = 1;
  bool flag = false;

  explicit Pointwise(Recipe how) : recipe(how) {}

  Fields ownFields() override {
    if (!recipe.flag.empty()) return {{recipe.flag, &flag, true}};
    return recipe.setting.empty() ? Fields{} : Fields{{recipe.setting, &setting, true}};
  }

  void drawOwn(SampleContext& context) override {
    Rng& rng = context.rng;
    const Shape& shape = context.self.shape;
    setting = rng.oneOf({1.0, 1.0, 0.5, 2.0, 0.125, 16.0});
    flag = rng.chance(0.5);
    const Index count = rng.between(definition->minOperands, definition->maxOperands());
    for (int k = 1; k < count; ++k) {
      const bool isTarget = k == definition->minOperands - 1;
      OperandSpec spec{shape, k < definition->minOperands ? OperandSpec::Kind::data
                                                          : OperandSpec::Kind::weights};
      if (isTarget && recipe.target == Target::unit)
        spec = {shape,
                OperandSpec::Kind::given,
                0,
                {},
                {rng.oneOf({FillKind::uniform, FillKind::uniform, FillKind::integers}), {0, 1}}};
      context.operandSpecs.push_back(isTarget && recipe.target == Target::signs ? signs(shape)
                                                                                : spec);
    }
  }

  Shape termsShape(Operands operands) const override {
    const auto isUnit = [](double x) { return x >= 0 && x <= 1; };
    checkShapes(operands, operands[0].type.shape);
    require(setting > 0 && roundTo(DType::bf16, setting) == setting && setting <= 1024,
            recipe.setting, " must be a positive bfloat16, up to 1024");
    if (recipe.target == Target::signs) checkSigns(operands[definition->minOperands - 1]);
    if (recipe.target == Target::unit)
      checkValues("the target must be an input from 0 to 1", operands[1], isUnit);
    if (definition->self.domainEnd == 1)
      checkValues("the input must be an input from 0 to 1", operands[0], isUnit);
    return operands[0].type.shape;
  }

  // binary_cross_entropy forms g(x - target), which may underflow, and divides it by x(1 - x),
  // which may overflow. It takes its weight in last.
  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    Loss::backward(node, operand, out);
    const double steepest = 2 * largestFinite(node.cotangent->values);
    // With logits the slope is at most pos_weight, and the weight comes last there too.
    for (Index i = 0; i < out.size() && node.operands.size() == 4; ++i) {
      if (steepest * std::abs(node.values(3)[i]) > node.precision.storeLargest)
        out.uncertainties[i] |= uncertain::kMayBeNonFinite;
    }
    if (definition->self.domainEnd != 1) return;
    for (Index i = 0; i < out.size(); ++i) {
      const double x = node.values()[i];
      if (steepest > node.precision.storeLargest * x * (1 - x))
        out.uncertainties[i] |= uncertain::kMayBeNonFinite;
      const double weight = node.operands.size() > 2 ? node.values(2)[i] : 1;
      const double tiny = std::max(node.precision.storeTiny, node.precision.workTiny);
      if (operand == 0) out.error[i] += finiteSize(tiny * weight / (x * (1 - x)));
    }
  }

  Differentiables terms(const Inputs& in) const override {
    Differentiables all(in[0].size());
    for (std::size_t i = 0; i < all.size(); ++i)
      all[i] = recipe.term({in[0][i], in[1][i], in.has(2) ? &in[2][i] : nullptr,
                            in.has(3) ? &in[3][i] : nullptr, setting, flag});
    return all;
  }
};

Differentiable weighed(E e, const Differentiable& term) {
  return e.third != nullptr ? term * *e.third : term;
}

// Both pieces in one expression, so that their joint needs no case.
Differentiable huber(E e) {
  const Differentiable distance = abs(e.x - e.target);
  if (distance.value() + distance.bounded.error < e.setting) return 0.5 * square(e.x - e.target);
  if (distance.value() - distance.bounded.error > e.setting)
    return e.setting * (distance - e.setting / 2);
  const Differentiable near = min(distance, e.setting);
  return near * (distance - 0.5 * near);
}

// The documentation cuts each logarithm off at -100. The slope there is a convention.
Differentiable binaryCrossEntropy(E e) {
  const bool isCut = e.x.value() < 1e-11 || e.x.value() > 1 - 1e-11 ||
                     (e.x.value() < 1e-6 && e.x.precision().half);
  const auto cut = [&](const Differentiable& logarithm) {
    return logarithm.value() < -100 ? e.x.exact(-100) : logarithm;
  };
  const Differentiable term = (e.target - 1) * cut(log1p(-e.x)) - e.target * cut(log(e.x));
  return weighed(
      e, isCut && e.x.id >= 0 ? term + e.x * e.x.exact(0).with(uncertain::kConvention) : term);
}

Differentiable withLogits(E e) {
  const Differentiable softplus = logSumExp(*e.x.tape, std::array{e.x.exact(0), -e.x});
  const Differentiable factor = e.fourth != nullptr ? (*e.fourth - 1) * e.target + 1 : e.x.exact(1);
  const Differentiable term = (1 - e.target) * e.x + factor * softplus;
  // Backward subtracts the target from a sigmoid, so its error does not shrink with the slope.
  const Precision& p = e.x.precision();
  const double slack =
      (kFunctionRoundoffs * p.workRoundoff + 4 * p.storeRoundoff) * (1 + std::abs(factor.value()));
  return weighed(e, e.x.id >= 0 ? term + e.x * e.x.exact(0).widened(slack) : term);
}

Differentiable divergence(E e) {
  if (e.flag) return exp(e.target) * (e.target - e.x);
  return (e.target.value() == 0 ? e.target : e.target * log(e.target)) - e.target * e.x;
}

bool loss(OpSchema info, Recipe recipe) {
  info.family = "loss";
  if (info.operands.size() == 1) info.operands = {"input", "target"};
  info.minOperands = std::max(info.minOperands, 2);
  if (info.python.function.empty()) info.python = strCat("F.", info.name);
  return registerOp<Pointwise>(std::move(info), recipe);
}

const std::array kRegistered{
    loss({.name = "l1_loss"}, {[](E e) { return abs(e.x - e.target); }}),
    loss({.name = "huber_loss",
          .aten = {"huber_loss", {"self", "target", "reduction", "delta"}},
          .backward = {"huber_loss_backward",
                       {"grad_output", "self", "target", "reduction", "delta"}}},
         {huber, Target::data, "delta"}),
    loss({.name = "smooth_l1_loss",
          .aten = {"smooth_l1_loss", {"self", "target", "reduction", "beta"}},
          .backward = {"smooth_l1_loss_backward",
                       {"grad_output", "self", "target", "reduction", "beta"}}},
         {[](E e) { return huber(e) / e.setting; }, Target::data, "beta"}),
    loss({.name = "binary_cross_entropy",
          .self = {.domainStart = 0, .domainEnd = 1},
          .operands = {"input", "target", "weight"},
          .roles = {Role::same, Role::constant, Role::constant},
          .backward = {"binary_cross_entropy_backward",
                       {"grad_output", "self", "target", "weight", "reduction"}}},
         {binaryCrossEntropy, Target::unit}),
    loss({.name = "binary_cross_entropy_with_logits",
          .operands = {"input", "target", "weight", "pos_weight"},
          .roles = {Role::same, Role::constant, Role::constant, Role::constant},
          .python = {"F.binary_cross_entropy_with_logits",
                     {"input", "target"},
                     {"weight", "pos_weight", "reduction"}}},
         {withLogits, Target::unit}),
    loss({.name = "kl_div",
          .roles = {Role::same, Role::constant},
          .aten = {"kl_div", {"self", "target", "reduction", "log_target"}}},
         {divergence, Target::unit, "", "log_target"}),
    loss(
        {.name = "soft_margin_loss",
         .roles = {Role::same, Role::constant},
         .backward = {"soft_margin_loss_backward", {"grad_output", "self", "target", "reduction"}}},
        {[](E e) { return log1p(exp(-e.x * e.target)); }, Target::signs}),
    loss(
        {.name = "poisson_nll_loss",
         .self = {.domainStart = 0},
         .aten = {"poisson_nll_loss",
                  {"input", "target", "log_input", {"full", false}, {"eps", 0.001}, "reduction"}},
         .python = {"F.poisson_nll_loss",
                    {"input", "target"},
                    {"log_input", {"eps", 0.001}, "reduction"}}},
        {[](E e) { return e.flag ? exp(e.x) - e.target * e.x : e.x - e.target * log(e.x + 0.001); },
         Target::data, "", "log_input"}),
    loss({.name = "hinge_embedding_loss", .roles = {Role::same, Role::constant}},
         {[](E e) { return e.target.value() > 0 ? e.x : max(e.setting - e.x, 0); }, Target::signs,
          "margin"}),
    loss({.name = "margin_ranking_loss",
          .minOperands = 3,
          .operands = {"input1", "input2", "target"},
          .roles = {Role::same, Role::same, Role::constant}},
         {[](E e) { return max(-*e.third * (e.x - e.target) + e.setting, 0); }, Target::signs,
          "margin"}),
};

}  // namespace
}  // namespace opdrift
