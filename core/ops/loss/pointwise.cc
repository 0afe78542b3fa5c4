// Losses with one term for each element.

#include "core/ops/kits/loss.h"

namespace opdrift {
namespace {

enum class Target : std::uint8_t { data, unit, signs };

// One element of each operand, and the loss's own attribute.
struct Element {
  Real x;
  Real target;
  const Real* third;  // Null if the node has none.
  const Real* fourth;
  double setting;
  bool flag;
};
using E = const Element&;

struct Recipe {
  Real (*term)(E);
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

  void drawOwn(Draft& draft) override {
    Dice& dice = draft.dice;
    const Shape& shape = draft.subject.shape;
    setting = dice.oneOf({1.0, 1.0, 0.5, 2.0, 0.125, 16.0});
    flag = dice.chance(0.5);
    const Index count = dice.between(definition->leastOperands, definition->mostOperands());
    for (int k = 1; k < count; ++k) {
      const bool isTarget = k == definition->leastOperands - 1;
      Request request{shape,
                      k < definition->leastOperands ? Request::Kind::data : Request::Kind::weights};
      if (isTarget && recipe.target == Target::unit)
        request = {
            shape,
            Request::Kind::given,
            0,
            {},
            {dice.oneOf({FillKind::uniform, FillKind::uniform, FillKind::integers}), {0, 1}}};
      draft.requests.push_back(isTarget && recipe.target == Target::signs ? signs(shape) : request);
    }
  }

  Shape termsShape(Operands operands) const override {
    const auto isUnit = [](double x) { return x >= 0 && x <= 1; };
    checkShapes(operands, operands[0].type.shape);
    require(setting > 0 && roundTo(DType::bf16, setting) == setting && setting <= 1024,
            recipe.setting, " must be a positive bfloat16, up to 1024");
    if (recipe.target == Target::signs) checkSigns(operands[definition->leastOperands - 1]);
    if (recipe.target == Target::unit)
      checkValues("the target must be an input from 0 to 1", operands[1], isUnit);
    if (definition->subject.domainEnd == 1)
      checkValues("the input must be an input from 0 to 1", operands[0], isUnit);
    return operands[0].type.shape;
  }

  // binary_cross_entropy forms g(x - target), which may underflow, and divides it by x(1 - x),
  // which may overflow. It takes its weight in last.
  void backward(const Evaluation& node, int operand, Estimate& out) const override {
    Loss::backward(node, operand, out);
    const double steepest = 2 * largestFinite(node.cotangent->values);
    // With logits the slope is at most pos_weight, and the weight comes last there too.
    for (Index i = 0; i < out.size() && node.operands.size() == 4; ++i) {
      if (steepest * std::abs(node.values(3)[i]) > node.precision.storeLargest)
        out.doubts[i] |= doubt::kMayBeNonFinite;
    }
    if (definition->subject.domainEnd != 1) return;
    for (Index i = 0; i < out.size(); ++i) {
      const double x = node.values()[i];
      if (steepest > node.precision.storeLargest * x * (1 - x))
        out.doubts[i] |= doubt::kMayBeNonFinite;
      const double weight = node.operands.size() > 2 ? node.values(2)[i] : 1;
      const double tiny = std::max(node.precision.storeTiny, node.precision.workTiny);
      if (operand == 0) out.error[i] += finiteSize(tiny * weight / (x * (1 - x)));
    }
  }

  Reals terms(const Inputs& in) const override {
    Reals all(in[0].size());
    for (std::size_t i = 0; i < all.size(); ++i)
      all[i] = recipe.term({in[0][i], in[1][i], in.has(2) ? &in[2][i] : nullptr,
                            in.has(3) ? &in[3][i] : nullptr, setting, flag});
    return all;
  }
};

Real weighed(E e, const Real& term) { return e.third != nullptr ? term * *e.third : term; }

// Both pieces in one expression, so that their joint needs no case.
Real huber(E e) {
  const Real distance = abs(e.x - e.target);
  if (distance.value() + distance.approx.error < e.setting) return 0.5 * square(e.x - e.target);
  if (distance.value() - distance.approx.error > e.setting)
    return e.setting * (distance - e.setting / 2);
  const Real near = min(distance, e.setting);
  return near * (distance - 0.5 * near);
}

// The documentation cuts each logarithm off at -100. The slope there is a convention.
Real binaryCrossEntropy(E e) {
  const bool isCut = e.x.value() < 1e-11 || e.x.value() > 1 - 1e-11 ||
                     (e.x.value() < 1e-6 && e.x.precision().half);
  const auto cut = [&](const Real& logarithm) {
    return logarithm.value() < -100 ? e.x.exact(-100) : logarithm;
  };
  const Real term = (e.target - 1) * cut(log1p(-e.x)) - e.target * cut(log(e.x));
  return weighed(e,
                 isCut && e.x.id >= 0 ? term + e.x * e.x.exact(0).with(doubt::kConvention) : term);
}

Real withLogits(E e) {
  const Real softplus = logSumExp(*e.x.tape, std::array{e.x.exact(0), -e.x});
  const Real factor = e.fourth != nullptr ? (*e.fourth - 1) * e.target + 1 : e.x.exact(1);
  const Real term = (1 - e.target) * e.x + factor * softplus;
  // Backward subtracts the target from a sigmoid, so its error does not shrink with the slope.
  const Precision& p = e.x.precision();
  const double slack =
      (kFunctionRoundoffs * p.workRoundoff + 4 * p.storeRoundoff) * (1 + std::abs(factor.value()));
  return weighed(e, e.x.id >= 0 ? term + e.x * e.x.exact(0).widened(slack) : term);
}

Real divergence(E e) {
  if (e.flag) return exp(e.target) * (e.target - e.x);
  return (e.target.value() == 0 ? e.target : e.target * log(e.target)) - e.target * e.x;
}

bool loss(OperatorInfo info, Recipe recipe) {
  info.family = "loss";
  if (info.operands.size() == 1) info.operands = {"input", "target"};
  info.leastOperands = std::max(info.leastOperands, 2);
  if (info.python.empty()) info.python = cat("F.", info.name);
  return enroll<Pointwise>(std::move(info), recipe);
}

const std::array kEnrolled{
    loss({.name = "l1_loss"}, {[](E e) { return abs(e.x - e.target); }}),
    loss({.name = "huber_loss",
          .aten = "huber_loss 0 1 reduction delta",
          .backward = "huber_loss_backward g 0 1 reduction delta"},
         {huber, Target::data, "delta"}),
    loss({.name = "smooth_l1_loss",
          .aten = "smooth_l1_loss 0 1 reduction beta",
          .backward = "smooth_l1_loss_backward g 0 1 reduction beta"},
         {[](E e) { return huber(e) / e.setting; }, Target::data, "beta"}),
    loss({.name = "binary_cross_entropy",
          .subject = {.domainStart = 0, .domainEnd = 1},
          .operands = {"input", "target", "weight"},
          .roles = "sww",
          .backward = "binary_cross_entropy_backward g 0 1 2 reduction"},
         {binaryCrossEntropy, Target::unit}),
    loss({.name = "binary_cross_entropy_with_logits",
          .operands = {"input", "target", "weight", "pos_weight"},
          .roles = "swww",
          .python =
              "F.binary_cross_entropy_with_logits 0 1 weight=2 pos_weight=3 reduction=reduction"},
         {withLogits, Target::unit}),
    loss({.name = "kl_div", .roles = "sw", .aten = "kl_div 0 1 reduction log_target=log_target"},
         {divergence, Target::unit, "", "log_target"}),
    loss({.name = "soft_margin_loss",
          .roles = "sw",
          .backward = "soft_margin_loss_backward g 0 1 reduction"},
         {[](E e) { return log1p(exp(-e.x * e.target)); }, Target::signs}),
    loss(
        {.name = "poisson_nll_loss",
         .subject = {.domainStart = 0},
         .aten = "poisson_nll_loss 0 1 log_input false #0.001 reduction",
         .python = "F.poisson_nll_loss 0 1 log_input=log_input eps=#0.001 reduction=reduction"},
        {[](E e) { return e.flag ? exp(e.x) - e.target * e.x : e.x - e.target * log(e.x + 0.001); },
         Target::data, "", "log_input"}),
    loss({.name = "hinge_embedding_loss", .roles = "sw"},
         {[](E e) { return e.target.value() > 0 ? e.x : max(e.setting - e.x, 0); }, Target::signs,
          "margin"}),
    loss({.name = "margin_ranking_loss",
          .leastOperands = 3,
          .operands = {"input1", "input2", "target"},
          .roles = "ssw"},
         {[](E e) { return max(-*e.third * (e.x - e.target) + e.setting, 0); }, Target::signs,
          "margin"}),
};

}  // namespace
}  // namespace opdrift
