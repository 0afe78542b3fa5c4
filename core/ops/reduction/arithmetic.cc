// Sums, products, moments and norms over axes.

#include "core/ops/support/formula.h"
#include "core/ops/support/groups.h"

namespace opdrift {
namespace {

class Reduce : public Reducing<Formula> {
 public:
  using Reducing::Reducing;

 protected:
  virtual Differentiable reduce(const Inputs& in, Differentiables group) const = 0;
  virtual bool sumsItsInput() const { return false; }

 private:
  Differentiables evaluate(const Inputs& in) const override {
    const Groups all = groups(in.type());
    if (sumsItsInput()) in.tape.terms = in.node.termsOf({0}, std::ssize(in[0]));
    in.tape.terms.areCascaded = true;
    Differentiables results;
    for (Index i = 0; i < all.count(); ++i) results.push_back(reduce(in, all.pick(in[0], i)));
    return results;
  }
};

// A reduction with no attributes of its own, for which infinities have their usual meaning.
class Plain : public Reduce {
 public:
  using Function = Differentiable (*)(const Inputs&, Differentiables&);

  Plain(bool severalAxes, IntermediateRounding stores, Function function)
      : Reduce(severalAxes, stores), function_(function) {}

 private:
  Differentiable reduce(const Inputs& in, Differentiables group) const override {
    return function_(in, group);
  }
  bool isConventional(double /*value*/) const override { return false; }
  bool sumsItsInput() const override { return definition->name != "logsumexp"; }

  Function function_;
};

Differentiable total(const Inputs& in, Differentiables& group) { return sum(in.tape, group); }
Differentiable average(const Inputs& in, Differentiables& group) { return mean(in.tape, group); }
Differentiable most(const Inputs& /*in*/, Differentiables& group) { return largest(group); }
Differentiable softMost(const Inputs& in, Differentiables& group) {
  return logSumExp(in.tape, group);
}

Differentiable least(const Inputs& /*in*/, Differentiables& group) {
  for (Differentiable& term : group) term = -term;
  return -largest(group);
}

Differentiable totalOfNumbers(const Inputs& in, Differentiables& group) {
  std::erase_if(group, [](const Differentiable& term) { return std::isnan(term.value()); });
  return sum(in.tape, group);
}

Differentiable productOf(const Inputs& in, Differentiables& group) {
  Values factors;
  for (const Differentiable& factor : group) factors.push_back(factor.value());
  Differentiable result = in.tape.exact(1).withIf(mayLeaveRange(factors, in.node.precision),
                                                  uncertain::kOverflowInside);
  for (const Differentiable& factor : group) result = result * factor;
  return result * in.tape.exact(1).with(result.bounded.propagated());
}

struct Moment : Reduce {
  bool takesRoot;
  Index correction = 1;

  explicit Moment(bool root) : Reduce(true, IntermediateRounding::inBackward), takesRoot(root) {}

  Fields fields() override {
    Fields fields = Reduce::fields();
    fields.push_back({"correction", &correction});
    return fields;
  }

  void draw(SampleContext& context) override {
    Reduce::draw(context);
    correction = context.rng.oneOf<Index>({0, 0, 0, 1, 1, 2, -1});
  }

  Differentiable reduce(const Inputs& in, Differentiables group) const override {
    const Differentiable centre = centreOf(in.tape, group);
    for (Differentiable& term : group) term = square(term - centre);
    const double freedom = static_cast<double>(std::ssize(group)) - static_cast<double>(correction);
    const Differentiable variance =
        sum(in.tape, group) / in.tape.exact(freedom).withIf(freedom <= 0, uncertain::kConvention);
    return takesRoot ? sqrt(variance) : variance;
  }
};

struct VectorNorm : Reduce {
  double ord = 2;

  VectorNorm() : Reduce(true, IntermediateRounding::inBackward) {}

  Fields fields() override {
    Fields fields = Reduce::fields();
    fields.push_back({"ord", &ord});
    return fields;
  }

  void draw(SampleContext& context) override {
    Reduce::draw(context);
    ord = context.rng.oneOf({2.0, 2.0, 1.0, 0.0, 3.0, 0.5, 1.5, -1.0, -2.0, HUGE_VAL, -HUGE_VAL});
  }

  Shape resultShape(Operands operands) const override {
    if (!std::isinf(ord)) checkScalar("ord", ord, DType::f16);
    checkExact("ord", ord, DType::bf16);
    require(ord != 0 || !operands[0].needsGrad,
            "a count of the elements that are not 0 has no gradient");
    return Reduce::resultShape(operands);
  }

  bool isConventional(double /*value*/) const override { return false; }

  Differentiable reduce(const Inputs& in, Differentiables group) const override {
    for (Differentiable& term : group)
      term = ord == 0 ? term.exact(term.value() != 0 ? 1 : 0) : abs(term);
    if (std::isinf(ord)) return ord > 0 ? largest(group) : least(in, group);
    if (ord == 0) return sum(in.tape, group);
    for (Differentiable& term : group) term = pow(term, ord);
    const Differentiable norm = pow(sum(in.tape, group), 1 / ord);
    return in.inBackward ? normInBackward(norm, ord, *in.node.cotangent) : norm;
  }
};

constexpr InputConstraint kAny{.minRank = 1, .dtypes = AcceptedDTypes::everything};
constexpr InputConstraint kAnyNotEmpty{
    .minRank = 1, .dtypes = AcceptedDTypes::everything, .mayBeEmpty = false};
constexpr InputConstraint kFloats{.minRank = 1, .mayBeEmpty = false};

const std::array kRegistered{
    registerOp<Plain>({.name = "sum",
                       .family = "reduction",
                       .self = kAny,
                       .resultRule = ResultDTypeRule::widened,
                       .variants = kOut,
                       .aten = "sum.dim_IntList"},
                      true, IntermediateRounding::never, total),
    registerOp<Plain>({.name = "nansum", .family = "reduction", .self = {1}, .variants = kOut},
                      true, IntermediateRounding::never, totalOfNumbers),
    registerOp<Plain>(
        {.name = "mean", .family = "reduction", .self = {1}, .variants = kOut, .aten = "mean.dim"},
        true, IntermediateRounding::inBackward, average),
    // The CPU kernel multiplies in the stored type.
    registerOp<Plain>({.name = "prod",
                       .family = "reduction",
                       .self = kAny,
                       .resultRule = ResultDTypeRule::widened,
                       .variants = kOut,
                       .aten = "prod.dim_int"},
                      false, IntermediateRounding::always, productOf),
    registerOp<Plain>(
        {.name = "amax", .family = "reduction", .self = kAnyNotEmpty, .variants = kOut}, true,
        IntermediateRounding::inBackward, most),
    registerOp<Plain>(
        {.name = "amin", .family = "reduction", .self = kAnyNotEmpty, .variants = kOut}, true,
        IntermediateRounding::inBackward, least),
    registerOp<Plain>(
        {.name = "logsumexp", .family = "reduction", .self = kFloats, .variants = kOut}, true,
        IntermediateRounding::always, softMost),
    registerOp<Moment>({.name = "var",
                        .family = "reduction",
                        .self = kFloats,
                        .variants = kOut,
                        .aten = {"var.correction", {"self", "dim", "correction", "keepdim"}}},
                       false),
    registerOp<Moment>({.name = "std",
                        .family = "reduction",
                        .self = kFloats,
                        .variants = kOut,
                        .aten = {"std.correction", {"self", "dim", "correction", "keepdim"}}},
                       true),
    registerOp<VectorNorm>({.name = "linalg_vector_norm",
                            .family = "reduction",
                            .self = kFloats,
                            .variants = kOut,
                            .aten = {"linalg_vector_norm", {"self", "ord", "dim", "keepdim"}},
                            .python = "torch.linalg.vector_norm"}),
};

}  // namespace
}  // namespace opdrift
