// Normalisation. Backward starts from the mean and deviation that forward has stored.

#include "core/ops/support/formula.h"
#include "core/ops/support/groups.h"

namespace opdrift {
namespace {

Shape axesFrom(Index first, int rank) {
  Shape axes;
  for (Index axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

class Normalisation : public Formula {
 public:
  using Formula::Formula;

  void draw(SampleContext& context) override {
    eps_ = context.rng.oneOf({1e-5, 1e-5, 1e-6, 1e-3, 0.5, 1e-12});
    const Shape shape = weightShape(context.self);
    for (Index count = context.rng.between(0, std::min(definition->maxOperands() - 1, 2));
         count > 0; --count)
      context.operandSpecs.push_back({shape});
  }

  Shape resultShape(Operands operands) const override {
    require(eps_ > 0 && eps_ <= 1, "eps must be above 0, and at most 1");
    const Shape shape = weightShape(operands[0].type);
    for (const Operand& operand : operands.subspan(1))
      require(operand.type.shape == shape, "the other operands must have the shape ", shape);
    return operands[0].type.shape;
  }

  double work(Operands /*operands*/, const TensorType& result) const override {
    return 4 * kFormulaWork * static_cast<double>(result.elements());
  }

 protected:
  struct Moments {
    Differentiable centre;
    Differentiable variance;
  };

  double eps() const { return eps_; }
  Field epsField() { return {"eps", &eps_}; }
  virtual Shape weightShape(const TensorType& input) const { return {input.size(1)}; }
  virtual Groups groupsOf(const TensorType& input) const = 0;

  virtual Index weightAt(const TensorType& input, Index i) const {
    return i / product(std::span(input.shape).subspan(2)) % input.size(1);
  }

  virtual Moments momentsOf(const Inputs& in, Differentiables group, Index /*number*/) const {
    const Differentiable centre = centreOf(in.tape, group);
    // Merging partial moments squares the gap between two means, one of which may be an empty 0.
    double gap = 0;
    for (const Differentiable& term : group) gap = std::max(gap, 2 * finiteSize(term.value()));
    for (Differentiable& term : group) term = square(term - centre);
    return {centre,
            mean(in.tape, group)
                .withIf(gap * gap > in.node.precision.workLargest, uncertain::kOverflowInside)};
  }

  // Kernels scale the element and the mean before they subtract, so both count towards the error.
  virtual Differentiable centred(const Inputs& /*in*/, const Differentiable& x,
                                 const Differentiable& centre) const {
    return (x - centre)
        .widened(2 * kStepRoundoffs * x.precision().workRoundoff *
                 (std::abs(x.value()) + std::abs(centre.value())));
  }

 private:
  // Backward may sum the cotangent, and its products with the deviations, in the stored type and
  // before a small weight has scaled them down.
  static bool sumsMayOverflow(const Inputs& in, std::span<const Index> group, double centre) {
    double total = 0;
    for (const Index i : group) {
      total += finiteSize(in.node.cotangent->values[i]) *
               std::max(1.0, finiteSize(in[0][i].value() - centre));
    }
    return 2 * total > in.node.precision.storeLargest;
  }

  Differentiables evaluate(const Inputs& in) const override {
    const Groups all = groupsOf(in.type());
    Differentiables results(in[0].size());
    in.tape.terms.areRandom = deviatesAtRandom(in.node.drawn[0]) &&
                              (!in.inBackward || deviatesAtRandom(in.node.cotangentDrawn));
    // The weight and the bias come after the input.
    if (isCentred(in.node.cotangentDrawn)) in.tape.firstCentred = std::ssize(in[0]);
    for (Index group = 0; group < all.count(); ++group) {
      const Moments moments = momentsOf(in, all.pick(in[0], group), group);
      const Differentiable scale = 1 / sqrt(moments.variance + eps_);
      const bool overflows =
          in.inBackward && sumsMayOverflow(in, all[group], moments.centre.value());
      for (const Index i : all[group]) {
        Differentiable y = centred(in, in[0][i], moments.centre) *
                           scale.withIf(overflows, uncertain::kOverflowInside);
        // The weight's gradient is scaled last, after its products may have underflowed.
        if (in.inBackward)
          y = y.widened(2 * in.node.precision.storeTiny * scale.value() /
                        std::abs(in.node.cotangent->values[i]));
        if (in.has(1)) y = y * in[1][weightAt(in.type(), i)];
        // The whole factor may be formed first, and applied to the element and the mean apart.
        const Bounded factor =
            in.has(1) ? scale.bounded * in[1][weightAt(in.type(), i)].bounded : scale.bounded;
        const Bounded bias =
            in.has(2) ? in[2][weightAt(in.type(), i)].bounded : factor.precision->exact(0);
        y = y.with((in.tape.rounded(factor) * in[0][i].bounded).propagated() |
                   (bias - factor * moments.centre.bounded).propagated())
                .widened(factor.precision->workTiny *
                         (std::abs(in[0][i].value()) + std::abs(moments.centre.value())));
        // CUDA takes the weight in before the deviation.
        if (in.has(1) && in.node.precision.cuda)
          y = y.with(
              (in[1][weightAt(in.type(), i)].bounded * (in[0][i].bounded - moments.centre.bounded))
                  .propagated());
        results[i] = in.has(2) ? y + in[2][weightAt(in.type(), i)] : y;
      }
    }
    return results;
  }

  double eps_ = 1e-5;
};

struct LayerNorm : Normalisation {
  Shape normalized;

  explicit LayerNorm(IntermediateRounding stores = IntermediateRounding::inBackward)
      : Normalisation(stores) {}

  Fields fields() override { return {{"normalized_shape", &normalized, true}, epsField()}; }

  void lowerBackward(CallBuilder& calls, Operands /*operands*/,
                     const TensorType& /*result*/) const override {
    const TensorRef output = calls({"native_layer_norm", definition->aten.arguments}, 3);
    calls.firstGradientOf(AtenCall(definition->backward)
                              .with({{"grad_out", From{"grad_output"}},
                                     "input",
                                     "normalized_shape",
                                     {"mean", output.later(1)},
                                     {"rstd", output.later(2)},
                                     "weight",
                                     "bias"}),
                          3);
  }

  void draw(SampleContext& context) override {
    const Shape& shape = context.self.shape;
    normalized.assign(
        shape.end() - context.rng.oneOf<Index>({1, context.rng.between(1, std::ssize(shape))}),
        shape.end());
    Normalisation::draw(context);
  }

  Shape weightShape(const TensorType& input) const override {
    require(!normalized.empty() && normalized.size() <= input.shape.size() &&
                std::equal(normalized.rbegin(), normalized.rend(), input.shape.rbegin()),
            "normalized_shape must be the end of the input's shape, ", input.shape);
    return normalized;
  }

  Groups groupsOf(const TensorType& input) const override {
    return {input.shape, axesFrom(input.rank() - std::ssize(normalized), input.rank())};
  }

  Index weightAt(const TensorType& /*input*/, Index i) const override {
    return i % product(normalized);
  }

  static bool subtractsFirst(const Inputs& in) { return !in.inBackward && !in.node.precision.half; }

  // Welford's running mean of equal values is exact. CUDA's merge of such means is not, and nor
  // is a sum over the count.
  Moments momentsOf(const Inputs& in, Differentiables group, Index number) const override {
    const auto isFirst = [&](const Differentiable& x) { return x.value() == group[0].value(); };
    const Precision& p = in.node.precision;
    if (p.cuda || p.anyFormula || !subtractsFirst(in) || !std::ranges::all_of(group, isFirst))
      return Normalisation::momentsOf(in, std::move(group), number);
    return {group[0], in.tape.exact(0).with(square(group[0]).bounded.propagated())};
  }

  Differentiable centred(const Inputs& in, const Differentiable& x,
                         const Differentiable& centre) const override {
    return subtractsFirst(in) ? x - centre : Normalisation::centred(in, x, centre);
  }

  InPlace sumsInPlace() const override { return InPlace::operands; }
};

struct RmsNorm : LayerNorm {
  RmsNorm() : LayerNorm(IntermediateRounding::always) {}

  Moments momentsOf(const Inputs& in, Differentiables group, Index /*number*/) const override {
    for (Differentiable& term : group) term = square(term);
    // Where it is composed, backward cubes the scale.
    const Differentiable squares = mean(in.tape, group);
    const double cube = std::pow(squares.value() + eps(), -1.5);
    const bool leavesRange = in.inBackward && mayLeaveRange({cube, 2}, in.node.precision);
    return {in.tape.exact(0), squares.withIf(leavesRange, uncertain::kOverflowInside)};
  }
};

struct GroupNorm : Normalisation {
  Index groups = 1;

  GroupNorm() : Normalisation(IntermediateRounding::inBackwardAndOnCuda) {}

  Fields fields() override { return {{"num_groups", &groups, true}, epsField()}; }

  void draw(SampleContext& context) override {
    groups = drawDivisor(context.rng, context.self.size(1));
    Normalisation::draw(context);
  }

  Groups groupsOf(const TensorType& input) const override {
    return {{input.size(0) * groups, input.elements() / input.size(0) / groups}, {1}};
  }

  // In channels-last the variance is the mean square less the squared mean, which cancels.
  // Maintainers dispute whether that is a fault.
  Moments momentsOf(const Inputs& in, Differentiables group, Index number) const override {
    const double roundoffs = kFunctionRoundoffs + static_cast<double>(group.size());
    Moments moments = Normalisation::momentsOf(in, std::move(group), number);
    const Differentiable meanSquare = square(moments.centre.detached());
    if (!in.node.precision.strict)
      moments.variance =
          moments.variance.widened(roundoffs * in.node.precision.workRoundoff * meanSquare.value());
    return moments;
  }

  Shape resultShape(Operands operands) const override {
    const TensorType& input = operands[0].type;
    require(groups > 0 && input.size(1) % groups == 0, "num_groups must divide the channels");
    require(input.elements() > groups, "there must be more than one value for each group");
    return Normalisation::resultShape(operands);
  }
};

// With a running mean and variance it uses those, as outside training.
struct BatchNorm : Normalisation {
  bool perSample;

  // The CPU kernels keep the statistics in the stored type, and normalise with those.
  explicit BatchNorm(bool isInstanceNorm)
      : Normalisation(IntermediateRounding::always), perSample(isInstanceNorm) {}

  Fields fields() override { return {epsField()}; }

  void draw(SampleContext& context) override {
    Normalisation::draw(context);
    if (perSample || context.rng.chance(0.6)) return;
    context.operandSpecs.resize(3, {weightShape(context.self)});
    context.operandSpecs[2].kind = OperandSpec::Kind::weights;
    context.operandSpecs.push_back({weightShape(context.self),
                                    OperandSpec::Kind::given,
                                    0,
                                    {},
                                    {FillKind::uniform, {0.1, 4}}});
  }

  Shape resultShape(Operands operands) const override {
    const TensorType& input = operands[0].type;
    require(operands.size() != 4, "a running mean needs a running variance");
    require(
        operands.size() == 5 || input.elements() > input.size(1) * (perSample ? input.size(0) : 1),
        "there must be more than one value for each channel");
    return Normalisation::resultShape(operands);
  }

  void lower(CallBuilder& calls) const override {
    if (perSample) return Normalisation::lower(calls);
    calls(batchNorm("batch_norm", calls).with({{"cudnn_enabled", true}}));
  }

  static bool isTraining(const CallBuilder& calls) { return calls.operands().size() < 5; }

  static AtenCall batchNorm(const char* name, const CallBuilder& calls) {
    return {name,
            {"input",
             "weight",
             "bias",
             "running_mean",
             "running_var",
             {"training", isTraining(calls)},
             {"momentum", 0.1},
             "eps"}};
  }

  void lowerBackward(CallBuilder& calls, Operands /*operands*/,
                     const TensorType& /*result*/) const override {
    const TensorRef output = calls(batchNorm("native_batch_norm", calls), 3);
    calls.firstGradientOf(AtenCall(definition->backward)
                              .with({{"grad_out", From{"grad_output"}},
                                     "input",
                                     "weight",
                                     "running_mean",
                                     "running_var",
                                     {"save_mean", output.later(1)},
                                     {"save_invstd", output.later(2)},
                                     {"train", isTraining(calls)},
                                     "eps"}),
                          3);
  }

  std::optional<PythonCall> python(const CallBuilder& calls) const override {
    return PythonCall(definition->python).with("training", !perSample && isTraining(calls), false);
  }

  Groups groupsOf(const TensorType& input) const override {
    Shape axes = axesFrom(2, input.rank());
    if (!perSample) axes.push_back(0);
    return {input.shape, axes};
  }

  Moments momentsOf(const Inputs& in, Differentiables group, Index number) const override {
    return in.has(4) ? Moments{in[3][number], in[4][number]}
                     : Normalisation::momentsOf(in, std::move(group), number);
  }
};

struct WeightNorm : Formula {
  Index dim = 0;

  WeightNorm() : Formula(IntermediateRounding::always) {}

  Fields fields() override { return {{"dim", &dim}}; }

  Shape gainShape(const TensorType& input) const {
    require(dim >= 0 && dim < input.rank(), "dim must be an axis, counted from 0");
    Shape shape(input.rank(), 1);
    shape[dim] = input.size(dim);
    return shape;
  }

  void draw(SampleContext& context) override {
    dim = context.rng.below(context.self.rank());
    context.operandSpecs.push_back({gainShape(context.self)});
  }

  Shape resultShape(Operands operands) const override {
    const Shape gains = gainShape(operands[0].type);
    require(operands[1].type.shape == gains, "g must have the shape ", gains);
    return operands[0].type.shape;
  }

  Differentiables evaluate(const Inputs& in) const override {
    Shape axes = axesFrom(0, in.type().rank());
    std::erase(axes, dim);
    const Groups all(in.type().shape, axes);
    Differentiables results(in[0].size());
    for (Index group = 0; group < all.count(); ++group) {
      Differentiables squares = all.pick(in[0], group);
      for (Differentiable& term : squares) term = square(term);
      const Precision& p = in.node.precision;
      const Differentiable norm = sqrt(sum(in.tape, squares));
      // CUDA multiplies by g before it divides, and its backward cubes the norm's reciprocal.
      const bool cubeOverflows =
          p.cuda && in.inBackward && 2 * std::pow(norm.value(), -3) > p.workLargest;
      // The CPU's backward divides g times the cotangent's share by the norm's square.
      double cotangents = 0;
      for (const Index i : all[group])
        cotangents += in.inBackward ? finiteSize(in.node.cotangent->values[i]) : 0;
      const bool squareOverflows =
          2 * finiteSize(in[1][group].value()) * cotangents / norm.value() / norm.value() >
          p.workLargest;
      const Differentiable gain =
          (in[1][group] / norm)
              .withIf(cubeOverflows || squareOverflows, uncertain::kOverflowInside);
      for (const Index i : all[group]) {
        results[i] = in[0][i] * gain;
        if (p.cuda)
          results[i] = results[i]
                           .widened(p.workTiny / norm.value())
                           .with((in[0][i].bounded * in[1][group].bounded).propagated());
      }
    }
    return results;
  }
};

InputConstraint ofRank(int least) { return {.minRank = least, .mayBeEmpty = false}; }

const std::array kRegistered{
    registerOp<LayerNorm>(
        {.name = "layer_norm",
         .family = "norm",
         .self = ofRank(1),
         .operands = {"input", "weight", "bias"},
         .aten = {"layer_norm", {"input", "normalized_shape", "weight", "bias", "eps"}},
         .python = {"F.layer_norm", {"input", "normalized_shape"}, {"weight", "bias", "eps"}},
         .backward = "native_layer_norm_backward"}),
    registerOp<RmsNorm>(
        {.name = "rms_norm",
         .family = "norm",
         .self = ofRank(1),
         .operands = {"input", "weight"},
         .aten = {"rms_norm", {"input", "normalized_shape", "weight", "eps"}},
         .python = {"F.rms_norm", {"input", "normalized_shape"}, {"weight", "eps"}}}),
    registerOp<GroupNorm>(
        {.name = "group_norm",
         .family = "norm",
         .self = ofRank(2),
         .operands = {"input", "weight", "bias"},
         .aten = {"group_norm", {"input", "num_groups", "weight", "bias", "eps"}},
         .python = {"F.group_norm", {"input", "num_groups"}, {"weight", "bias", "eps"}}}),
    registerOp<BatchNorm>(
        {.name = "batch_norm",
         .family = "norm",
         .self = ofRank(2),
         .operands = {"input", "weight", "bias", "running_mean", "running_var"},
         .roles = {Role::same, Role::same, Role::same, Role::constant, Role::constant},
         .python = {"F.batch_norm",
                    {"input", "running_mean", "running_var"},
                    {"weight", "bias", "eps"}},
         .backward = "native_batch_norm_backward"},
        false),
    registerOp<BatchNorm>({.name = "instance_norm",
                           .family = "norm",
                           .self = ofRank(3),
                           .operands = {"input", "weight", "bias"},
                           .aten = {"instance_norm",
                                    {"input",
                                     "weight",
                                     "bias",
                                     {"running_mean", kNone},
                                     {"running_var", kNone},
                                     {"use_input_stats", true},
                                     {"momentum", 0.1},
                                     "eps",
                                     {"cudnn_enabled", true}}},
                           .python = {"F.instance_norm", {"input"}, {"weight", "bias", "eps"}}},
                          true),
    registerOp<WeightNorm>({.name = "weight_norm",
                            .family = "norm",
                            .self = ofRank(2),
                            .minOperands = 2,
                            .operands = {"v", "g"},
                            .aten = "_weight_norm",
                            .python = "torch._weight_norm"}),
};

}  // namespace
}  // namespace opdrift
