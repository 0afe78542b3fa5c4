// One step of an optimizer, by the calls that torch.optim makes. The result stacks the new
// parameter and the new buffers.

#include "core/ops/spelling.h"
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
  AtenCall aten(int operands) const override {
    const int kept = operands - 1;
    std::string calls = "clone 0; ";
    for (int k = 1; k <= kept; ++k) calls += "empty_like $0; ";
    for (int k = 1; k <= kept; ++k) calls += strCat(".copy_ $", k, ' ', k < kept ? k + 1 : 1, "; ");
    if (maximize && !isFused()) calls += call("neg_", kept);
    return spell(strCat(calls, isFused() ? fusedCall() : composedCalls(), "stack [$0:", kept, ']'),
                 *this, operands);
  }

  std::string python(Names /*operands*/) const override { return {}; }
  bool needsEagerMode() const override { return parts > 1; }

 protected:
  static void checkFraction(std::string_view name, double value) {
    require(value >= 0 && value <= 1, name, " must be from 0 to 1");
  }

  bool isFused() const { return impl == "fused"; }
  std::string listOf(int k) const { return strCat(" [$", k, '/', parts, ']'); }

  // An in-place call on tensors of the optimizer's own, alone or each as a list.
  std::string call(std::string_view name, int target, std::initializer_list<int> others = {},
                   std::string_view keyword = "", std::optional<double> scalar = {}) const {
    const bool isAlone = impl == "single";
    std::string text = strCat(isAlone ? "." : "_foreach_", name);
    if (name == "add_" && others.size() > 0) {
      text += isAlone ? ".Tensor" : ".List";
    } else if (scalar && (!isAlone || others.size() < 2)) {
      text += ".Scalar";
    }
    const auto add = [&](int k) { text += isAlone ? strCat(" $", k) : listOf(k); };
    add(target);
    for (const int other : others) add(other);
    return strCat(text, scalar ? strCat(' ', keyword, '#', *scalar) : "", "; ");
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
  virtual std::string fusedCall() const = 0;
  virtual std::string composedCalls() const = 0;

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

  std::string fusedCall() const override {
    return strCat("_fused_sgd_", listOf(0), listOf(kGradient),
                  momentum != 0 ? listOf(kBuffer) : " []",
                  " weight_decay=weight_decay momentum=momentum lr=lr dampening=dampening "
                  "nesterov=nesterov maximize=maximize is_first_step=",
                  step == 1 ? "true; " : "false; ");
  }

  std::string composedCalls() const override {
    std::string calls = decay != 0 ? call("add_", kGradient, {0}, "alpha=", decay) : "";
    if (momentum != 0) {
      calls += step == 1 ? ".copy_ $1 $2; "
                         : call("mul_", kBuffer, {}, "", momentum) +
                               call("add_", kBuffer, {kGradient}, "alpha=", 1 - dampening);
    }
    if (nesterov) calls += call("add_", kGradient, {kBuffer}, "alpha=", momentum);
    return calls +
           call("add_", 0, {momentum != 0 && !nesterov ? kBuffer : kGradient}, "alpha=", -lr);
  }

  std::string jittor(Names names, Operands /*operands*/) const override {
    // Jittor's first step is like any other, and it keeps a buffer even with no momentum.
    if (maximize || (momentum != 0 && step == 1) || (momentum == 0 && dampening != 0)) return {};
    const std::string optimizer =
        PythonCall("jt.optim.SGD", std::array<std::string, 1>{"[parameter]"})
            .with(lr)
            .with("momentum", momentum, 0.0)
            .with("weight_decay", decay, 0.0)
            .with("dampening", dampening, 0.0)
            .with("nesterov", nesterov, false);
    return strCat("parameter = jt.array(", names[0], ".numpy())\noptimizer = ", optimizer,
                  "\nvelocity = optimizer.param_groups[0][\"values\"][0].assign(", names[2],
                  ".detach())\noptimizer.step((parameter * ", names[1],
                  ").sum())\njt.stack([parameter, ", momentum != 0 ? "velocity" : names[2], "])");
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

  std::string fusedCall() const override {
    constexpr int kSteps = 7;
    return strCat(".new_full $0 #[", parts > 1 ? strCat(parts) : "",
                  "] step dtype=@f32; _fused_adam", decoupled ? "w_" : "_", listOf(0),
                  listOf(kGradient), listOf(kMean), listOf(kSquares), " []", listOf(kSteps),
                  " lr=lr beta1=beta1 beta2=beta2 "
                  "weight_decay=weight_decay eps=eps amsgrad=false maximize=maximize; ");
  }

  std::string composedCalls() const override {
    std::string calls;
    if (decay != 0)
      calls = decoupled ? call("mul_", 0, {}, "", 1 - lr * decay)
                        : call("add_", kGradient, {0}, "alpha=", decay);
    // The gradient's tensor then holds the denominator.
    return strCat(calls, call("lerp_", kMean, {kGradient}, "", 1 - beta1),
                  call("mul_", kSquares, {}, "", beta2),
                  call("addcmul_", kSquares, {kGradient, kGradient}, "value=", 1 - beta2),
                  ".copy_ $3 $2; ", call("sqrt_", kGradient),
                  call("div_", kGradient, {}, "", std::sqrt(1 - powerOf(beta2))),
                  call("add_", kGradient, {}, "", eps),
                  call("addcdiv_", 0, {kMean, kGradient}, "value=", -lr / (1 - powerOf(beta1))));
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
