// One step of an optimizer, by the calls that torch.optim makes. The result stacks the new
// parameter and the new buffers.

#include "core/ops/support/formula.h"

namespace opdrift {
namespace {

const std::vector<std::string> kImplementations{"single", "foreach", "fused"};
constexpr Index kMaxParts = 1024;

class Optimizer : public Formula {
 public:
  Optimizer() : Formula(IntermediateRounding::always) {}

  Fields fields() override {
    return {{"lr", &lr},     {"weight_decay", &decay}, {"maximize", &maximize},
            {"impl", &impl}, {"parts", &parts},        {"step", &step}};
  }

  void draw(SampleContext& context) override {
    Rng& rng = context.rng;
    lr = rng.oneOf({0.001, 0.01, 0.1, 1.0, 0.0});
    decay = rng.oneOf({0.0, 0.0, 0.01, 0.5});
    maximize = rng.chance(0.2);
    impl = rng.pick(kImplementations);
    // CUDA launches again when a list outgrows its table: 36 to 110 tensors, or seven times that.
    if (impl != "single" && rng.chance(0.4))
      parts = rng.oneOf<Index>({2, 2, 3, 5, 37, 49, 65, 111, 449});
    step = rng.oneOf<Index>({1, 2, 3, 100, 10000});
    context.operandSpecs.assign(2, {context.self.shape});
  }

  Shape resultShape(Operands operands) const override {
    require(std::ranges::count(kImplementations, impl) == 1, "impl must be one of ",
            join(kImplementations, ", "));
    require(step >= 1 && step <= limits::kSteps, "step must be from 1 to ", limits::kSteps);
    checkFraction("lr", lr);
    checkFraction("weight_decay", decay);
    checkOwn();
    Shape shape = operands[0].type.shape;
    for (const Operand& operand : operands)
      require(operand.type.shape == shape, "every operand must have the shape ", shape);
    shape.insert(shape.begin(), std::ssize(operands) - 1);
    return shape;
  }

  void checkLimits() const override {
    require(parts >= 1 && parts <= (impl == "single" ? 1 : kMaxParts), "parts must be from 1 to ",
            kMaxParts, ", and 1 with impl=single");
  }

  double work(Operands /*operands*/, const TensorType& result) const override {
    return 2 * kFormulaWork * static_cast<double>(result.elements() + 32 * (parts - 1));
  }

  // The parameter and its buffers come first, and then the gradient. All have one layout, which
  // autograd and torch.optim see to.
  void lower(CallBuilder& calls) const override {
    const std::vector<TensorRef> given = calls.operands();
    // Copies of the parameter and the state, in that order, and then of the gradient.
    std::vector<TensorRef> own{calls({"clone", {"self"}})};
    while (own.size() < given.size()) own.push_back(calls({"empty_like", {{"self", own[0]}}}));
    for (std::size_t k = 1; k < own.size(); ++k)
      copy(calls, own[k], given[k + 1 < own.size() ? k + 1 : 1]);
    if (maximize && !isFused()) update(calls, "neg_", own.back());
    isFused() ? stepFused(calls, own) : stepComposed(calls, own);
    own.pop_back();
    calls({"stack", {{"tensors", TensorList{own}}}});
  }

  std::optional<PythonCall> python(const CallBuilder& /*calls*/) const override {
    return std::nullopt;
  }
  bool needsEagerMode() const override { return parts > 1; }

 protected:
  static void checkFraction(std::string_view name, double value) {
    require(value >= 0 && value <= 1, name, " must be from 0 to 1");
  }

  bool isFused() const { return impl == "fused"; }
  TensorList listOf(TensorRef tensor) const { return {{tensor}, static_cast<int>(parts)}; }

  static void copy(CallBuilder& calls, TensorRef to, TensorRef from) {
    calls({"copy_", {{"self", to}, {"src", from}}, CppApi::method});
  }

  // An in-place call on tensors of the optimizer's own, alone or each as a list.
  void update(CallBuilder& calls, std::string_view name, TensorRef target,
              Arguments others = {}) const {
    others.insert(others.begin(), {"self", target});
    if (impl == "single") {
      calls({std::string(name), std::move(others), CppApi::method});
      return;
    }
    // The list overloads have other names for themselves and for some arguments.
    const bool takesNumber = others.size() == 2 && std::holds_alternative<double>(others[1].value);
    for (Argument& argument : others) {
      if (const auto* tensor = std::get_if<TensorRef>(&argument.value))
        argument.value = listOf(*tensor);
      if (argument.name == "end") argument.name = "tensors1";
      if (argument.name == "other" && takesNumber) argument.name = "scalar";
    }
    const std::string_view overload =
        name == "add_.Tensor" ? ".List" : (others.size() > 1 ? ".Scalar" : "");
    calls({strCat("_foreach_", name.substr(0, name.find('.')), overload), std::move(others)}, 0);
  }
  void addScaled(CallBuilder& calls, TensorRef target, TensorRef other, double alpha) const {
    update(calls, "add_.Tensor", target, {{"other", other}, {"alpha", alpha}});
  }

  Differentiable gradientOf(const Inputs& in, Index i, bool decays) const {
    const Differentiable g = maximize ? -in[1][i] : in[1][i];
    return decays && decay != 0 ? g + decay * in[0][i] : g;
  }

  // Fused kernels subtract in the working type.
  static Differentiable oneLess(const Inputs& in, const Bounded& fraction) {
    return {in.tape.rounded(in.node.precision.exact(1) - fraction), &in.tape};
  }

  virtual void checkOwn() const = 0;
  virtual void stepFused(CallBuilder& calls, std::span<const TensorRef> own) const = 0;
  virtual void stepComposed(CallBuilder& calls, std::span<const TensorRef> own) const = 0;

  double lr = 0.001;
  double decay = 0;
  bool maximize = false;
  std::string impl = "single";
  Index parts = 1;
  Index step = 1;
};

struct Sgd : Optimizer {
  static constexpr int kBuffer = 1;
  static constexpr int kGradient = 2;
  double momentum = 0;
  double dampening = 0;
  bool nesterov = false;

  Fields fields() override {
    Fields fields = Optimizer::fields();
    fields.insert(fields.end(),
                  {{"momentum", &momentum}, {"dampening", &dampening}, {"nesterov", &nesterov}});
    return fields;
  }

  void draw(SampleContext& context) override {
    Optimizer::draw(context);
    momentum = context.rng.oneOf({0.0, 0.9, 0.9, 0.5});
    nesterov = momentum != 0 && context.rng.chance(0.3);
    if (!nesterov) dampening = context.rng.oneOf({0.0, 0.1, 0.5});
  }

  void checkOwn() const override {
    checkFraction("momentum", momentum);
    checkFraction("dampening", dampening);
    require(!nesterov || (momentum > 0 && dampening == 0),
            "nesterov needs a momentum and no dampening");
  }

  void stepFused(CallBuilder& calls, std::span<const TensorRef> own) const override {
    calls({"_fused_sgd_",
           {{"self", listOf(own[0])},
            {"grads", listOf(own[kGradient])},
            {"momentum_buffer_list", momentum != 0 ? listOf(own[kBuffer]) : TensorList{}},
            "weight_decay",
            "momentum",
            "lr",
            "dampening",
            "nesterov",
            "maximize",
            {"is_first_step", step == 1}}},
          0);
  }

  void stepComposed(CallBuilder& calls, std::span<const TensorRef> own) const override {
    const TensorRef buffer = own[kBuffer];
    const TensorRef gradient = own[kGradient];
    if (decay != 0) addScaled(calls, gradient, own[0], decay);
    if (momentum != 0 && step == 1) copy(calls, buffer, gradient);
    if (momentum != 0 && step != 1) {
      update(calls, "mul_.Scalar", buffer, {{"other", momentum}});
      addScaled(calls, buffer, gradient, 1 - dampening);
    }
    if (nesterov) addScaled(calls, gradient, buffer, momentum);
    addScaled(calls, own[0], momentum != 0 && !nesterov ? buffer : gradient, -lr);
  }

  Differentiables evaluate(const Inputs& in) const override {
    const Index count = std::ssize(in[0]);
    Differentiables results(2 * count);
    for (Index i = 0; i < count; ++i) {
      Differentiable g = gradientOf(in, i, true);
      Differentiable buffer = in[2][i];
      if (momentum != 0) {
        buffer = step == 1
                     ? g
                     : momentum * buffer + oneLess(in, in.node.precision.scalar(dampening)) * g;
        g = nesterov ? g + momentum * buffer : buffer;
      }
      results[i] = in[0][i] - lr * g;
      results[count + i] = buffer;
    }
    return results;
  }
};

struct Adam : Optimizer {
  static constexpr int kMean = 1;
  static constexpr int kSquares = 2;
  static constexpr int kGradient = 3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  bool decoupled = false;  // AdamW.

  Fields fields() override {
    Fields fields = Optimizer::fields();
    fields.insert(fields.end(),
                  {{"beta1", &beta1}, {"beta2", &beta2}, {"eps", &eps}, {"decoupled", &decoupled}});
    return fields;
  }

  void draw(SampleContext& context) override {
    Optimizer::draw(context);
    Rng& rng = context.rng;
    beta1 = rng.oneOf({0.9, 0.9, 0.5, 0.25, 0.0});
    beta2 = rng.oneOf({0.999, 0.99, 0.5, 0.0});
    eps = rng.oneOf({1e-8, 1e-3, 1.0});
    decoupled = rng.chance(0.3);
    context.operandSpecs.push_back({context.self.shape,
                                    OperandSpec::Kind::given,
                                    0,
                                    {},
                                    {FillKind::uniform, {0, rng.oneOf({1e-4, 4.0})}}});
  }

  void checkOwn() const override {
    checkFraction("eps", eps);
    for (const double beta : {beta1, beta2})
      require(beta >= 0 && beta <= 0.9999, "each beta must be from 0 to 0.9999");
  }

  double powerOf(double beta) const { return std::pow(beta, static_cast<double>(step)); }

  void stepFused(CallBuilder& calls, std::span<const TensorRef> own) const override {
    const TensorRef steps = calls({"new_full",
                                   {{"self", own[0]},
                                    {"size", parts > 1 ? Shape{parts} : Shape{}},
                                    {"fill_value", step},
                                    {"dtype", DType::f32}},
                                   CppApi::method});
    calls({decoupled ? "_fused_adamw_" : "_fused_adam_",
           {{"self", listOf(own[0])},
            {"grads", listOf(own[kGradient])},
            {"exp_avgs", listOf(own[kMean])},
            {"exp_avg_sqs", listOf(own[kSquares])},
            {"max_exp_avg_sqs", TensorList{}},
            {"state_steps", listOf(steps)},
            "lr",
            "beta1",
            "beta2",
            "weight_decay",
            "eps",
            {"amsgrad", false},
            "maximize"}},
          0);
  }

  void stepComposed(CallBuilder& calls, std::span<const TensorRef> own) const override {
    const TensorRef gradient = own[kGradient];
    const TensorRef squares = own[kSquares];
    if (decay != 0 && decoupled) update(calls, "mul_.Scalar", own[0], {{"other", 1 - lr * decay}});
    if (decay != 0 && !decoupled) addScaled(calls, gradient, own[0], decay);
    update(calls, "lerp_.Scalar", own[kMean], {{"end", gradient}, {"weight", 1 - beta1}});
    update(calls, "mul_.Scalar", squares, {{"other", beta2}});
    update(calls, "addcmul_", squares,
           {{"tensor1", gradient}, {"tensor2", gradient}, {"value", 1 - beta2}});
    const TensorRef denominator = gradient;
    copy(calls, denominator, squares);
    update(calls, "sqrt_", denominator);
    update(calls, "div_.Scalar", denominator, {{"other", std::sqrt(1 - powerOf(beta2))}});
    update(calls, "add_.Scalar", denominator, {{"other", eps}});
    update(
        calls, "addcdiv_", own[0],
        {{"tensor1", own[kMean]}, {"tensor2", denominator}, {"value", -lr / (1 - powerOf(beta1))}});
  }

  Differentiable correctionOf(const Inputs& in, double beta) const {
    const Precision& p = in.node.precision;
    const double roundoffs = kFunctionRoundoffs + static_cast<double>(step);
    return oneLess(in, {powerOf(beta), roundoffs * p.workRoundoff * powerOf(beta), 0, &p});
  }

  Differentiables evaluate(const Inputs& in) const override {
    const Index count = std::ssize(in[0]);
    const Differentiable rest1 = oneLess(in, in.node.precision.scalar(beta1));
    const Differentiable rest2 = oneLess(in, in.node.precision.scalar(beta2));
    const Differentiable size = lr / correctionOf(in, beta1);
    const Differentiable spread = sqrt(correctionOf(in, beta2));
    Differentiables results(3 * count);
    for (Index i = 0; i < count; ++i) {
      const Differentiable g = gradientOf(in, i, !decoupled);
      const Differentiable& old = in[2][i];
      // lerp starts from the nearer end.
      const Differentiable mean = orAs(old + rest1 * (g - old), g - beta1 * (g - old));
      const Differentiable squares = beta2 * in[3][i] + orAs(rest2 * g * g, rest2 * square(g));
      // A negative state may cancel the new square, to a sum of either sign.
      const bool cancels = in[3][i].value() < 0 && squares.bounded.mayBeZero();
      const Differentiable denominator =
          sqrt(squares).withIf(cancels, uncertain::kIllConditioned) / spread + eps;
      const Differentiable start = decoupled && decay != 0 ? in[0][i] * (1 - lr * decay) : in[0][i];
      results[i] = start - orAs(size * mean / denominator, size * (mean / denominator));
      results[count + i] = mean;
      results[2 * count + i] = squares;
    }
    return results;
  }
};

constexpr InputConstraint kParameter{.maxRank = limits::kRank - 1, .mayBeEmpty = false};

const std::array kRegistered{
    registerOp<Sgd>({.name = "sgd",
                     .family = "optimizer",
                     .self = kParameter,
                     .minOperands = 3,
                     .operands = {"param", "gradient", "momentum_buffer"},
                     .differentiable = false}),
    registerOp<Adam>({.name = "adam",
                      .family = "optimizer",
                      .self = kParameter,
                      .minOperands = 4,
                      .operands = {"param", "gradient", "exp_avg", "exp_avg_sq"},
                      .differentiable = false}),
};

}  // namespace
}  // namespace opdrift
