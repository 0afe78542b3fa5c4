// Sums, products, moments and norms over axes.

#include "core/ops/kits/formula.h"
#include "core/ops/kits/groups.h"

namespace opdrift {
namespace {

class Reduce : public Reducing<Formula> {
 public:
  using Reducing::Reducing;

 protected:
  virtual Real reduce(const Inputs& in, Reals group) const = 0;
  virtual bool sumsItsInput() const { return false; }

 private:
  Reals evaluate(const Inputs& in) const override {
    const Groups all = groups(in.type());
    if (sumsItsInput()) in.tape.terms = in.node.termsOf({0}, std::ssize(in[0]));
    in.tape.terms.areCascaded = true;
    Reals results;
    for (Index i = 0; i < all.count(); ++i) results.push_back(reduce(in, all.pick(in[0], i)));
    return results;
  }
};

// A reduction with no attributes of its own, for which infinities have their usual meaning.
class Plain : public Reduce {
 public:
  using Function = Real (*)(const Inputs&, Reals&);

  Plain(bool severalAxes, Stores stores, Function function)
      : Reduce(severalAxes, stores), function_(function) {}

 private:
  Real reduce(const Inputs& in, Reals group) const override { return function_(in, group); }
  bool isConventional(double /*value*/) const override { return false; }
  bool sumsItsInput() const override { return definition->name != "logsumexp"; }

  Function function_;
};

Real total(const Inputs& in, Reals& group) { return sum(in.tape, group); }
Real average(const Inputs& in, Reals& group) { return mean(in.tape, group); }
Real most(const Inputs& /*in*/, Reals& group) { return largest(group); }
Real softMost(const Inputs& in, Reals& group) { return logSumExp(in.tape, group); }

Real least(const Inputs& /*in*/, Reals& group) {
  for (Real& term : group) term = -term;
  return -largest(group);
}

Real totalOfNumbers(const Inputs& in, Reals& group) {
  std::erase_if(group, [](const Real& term) { return std::isnan(term.value()); });
  return sum(in.tape, group);
}

Real productOf(const Inputs& in, Reals& group) {
  Values factors;
  for (const Real& factor : group) factors.push_back(factor.value());
  Real result =
      in.tape.exact(1).withIf(mayLeaveRange(factors, in.node.precision), doubt::kOverflowInside);
  for (const Real& factor : group) result = result * factor;
  return result * in.tape.exact(1).with(result.approx.carried());
}

struct Moment : Reduce {
  bool takesRoot;
  Index correction = 1;

  explicit Moment(bool root) : Reduce(true, Stores::inBackward), takesRoot(root) {}

  Fields fields() override {
    Fields fields = Reduce::fields();
    fields.push_back({"correction", &correction});
    return fields;
  }

  void draw(Draft& draft) override {
    Reduce::draw(draft);
    correction = draft.dice.oneOf<Index>({0, 0, 0, 1, 1, 2, -1});
  }

  Real reduce(const Inputs& in, Reals group) const override {
    const Real centre = centreOf(in.tape, group);
    for (Real& term : group) term = square(term - centre);
    const double freedom = static_cast<double>(std::ssize(group)) - static_cast<double>(correction);
    const Real variance =
        sum(in.tape, group) / in.tape.exact(freedom).withIf(freedom <= 0, doubt::kConvention);
    return takesRoot ? sqrt(variance) : variance;
  }
};

struct VectorNorm : Reduce {
  double ord = 2;

  VectorNorm() : Reduce(true, Stores::inBackward) {}

  Fields fields() override {
    Fields fields = Reduce::fields();
    fields.push_back({"ord", &ord});
    return fields;
  }

  void draw(Draft& draft) override {
    Reduce::draw(draft);
    ord = draft.dice.oneOf({2.0, 2.0, 1.0, 0.0, 3.0, 0.5, 1.5, -1.0, -2.0, HUGE_VAL, -HUGE_VAL});
  }

  Shape resultShape(Operands operands) const override {
    if (!std::isinf(ord)) checkScalar("ord", ord, DType::f16);
    checkExact("ord", ord, DType::bf16);
    require(ord != 0 || !operands[0].needsGrad,
            "a count of the elements that are not 0 has no gradient");
    return Reduce::resultShape(operands);
  }

  bool isConventional(double /*value*/) const override { return false; }

  Real reduce(const Inputs& in, Reals group) const override {
    for (Real& term : group) term = ord == 0 ? term.exact(term.value() != 0 ? 1 : 0) : abs(term);
    if (std::isinf(ord)) return ord > 0 ? largest(group) : least(in, group);
    if (ord == 0) return sum(in.tape, group);
    for (Real& term : group) term = pow(term, ord);
    const Real norm = pow(sum(in.tape, group), 1 / ord);
    return in.inBackward ? normInBackward(norm, ord, *in.node.cotangent) : norm;
  }
};

constexpr Subject kAny{.leastRank = 1, .takes = Takes::everything};
constexpr Subject kAnyNotEmpty{.leastRank = 1, .takes = Takes::everything, .mayBeEmpty = false};
constexpr Subject kFloats{.leastRank = 1, .mayBeEmpty = false};

const std::array kEnrolled{
    enroll<Plain>({.name = "sum",
                   .family = "reduction",
                   .subject = kAny,
                   .gives = Gives::widened,
                   .forms = kOut,
                   .aten = "sum.dim_IntList"},
                  true, Stores::never, total),
    enroll<Plain>({.name = "nansum", .family = "reduction", .subject = {1}, .forms = kOut}, true,
                  Stores::never, totalOfNumbers),
    enroll<Plain>(
        {.name = "mean", .family = "reduction", .subject = {1}, .forms = kOut, .aten = "mean.dim"},
        true, Stores::inBackward, average),
    // The CPU kernel multiplies in the stored type.
    enroll<Plain>({.name = "prod",
                   .family = "reduction",
                   .subject = kAny,
                   .gives = Gives::widened,
                   .forms = kOut,
                   .aten = "prod.dim_int"},
                  false, Stores::always, productOf),
    enroll<Plain>({.name = "amax", .family = "reduction", .subject = kAnyNotEmpty, .forms = kOut},
                  true, Stores::inBackward, most),
    enroll<Plain>({.name = "amin", .family = "reduction", .subject = kAnyNotEmpty, .forms = kOut},
                  true, Stores::inBackward, least),
    enroll<Plain>({.name = "logsumexp", .family = "reduction", .subject = kFloats, .forms = kOut},
                  true, Stores::always, softMost),
    enroll<Moment>({.name = "var",
                    .family = "reduction",
                    .subject = kFloats,
                    .forms = kOut,
                    .aten = "var.correction 0 dim correction=correction keepdim=keepdim"},
                   false),
    enroll<Moment>({.name = "std",
                    .family = "reduction",
                    .subject = kFloats,
                    .forms = kOut,
                    .aten = "std.correction 0 dim correction=correction keepdim=keepdim"},
                   true),
    enroll<VectorNorm>({.name = "linalg_vector_norm",
                        .family = "reduction",
                        .subject = kFloats,
                        .forms = kOut,
                        .aten = "linalg_vector_norm 0 ord dim keepdim",
                        .python = "torch.linalg.vector_norm"}),
};

}  // namespace
}  // namespace opdrift
