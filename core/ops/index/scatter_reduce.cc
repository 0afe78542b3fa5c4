// Operators that reduce the elements that indices send to one place.

#include "core/ops/support/groups.h"
#include "core/ops/support/scattering.h"

namespace opdrift {
namespace {

// What one reduction makes of the terms that meet in an element, and their gradients under `g`.
struct Reduction {
  std::string_view name;
  Bounded (*value)(const Values& terms, const Precision& p);
  std::vector<Bounded> (*gradients)(const Values& terms, const Bounded& g);
  bool selects = false;
};

// Kernels add each term straight into the result.
Bounded sumOf(const Values& terms, const Precision& p) {
  Sum sum;
  for (const double term : terms) sum.add(p.exact(term));
  return sum.total(p, sum.terms - 1);
}

std::vector<Bounded> sumGradients(const Values& terms, const Bounded& g) {
  return {terms.size(), g};
}

// The divisor is a tensor of the stored type.
Bounded dividedByCount(const Bounded& total, Index count) {
  const auto exact = static_cast<double>(count);
  const Precision& p = *total.precision;
  return count == 1 ? total
                    : total / roundedToDTypeIf(roundTo(p.dtype, exact) != exact, p.exact(exact));
}

Bounded meanOf(const Values& terms, const Precision& p) {
  Bounded total = sumOf(terms, p);
  if (isFloat(p.dtype)) return dividedByCount(roundedToDType(total), std::ssize(terms));
  if (std::abs(total.value) >= kLargestExact) return total;
  // The sum wraps round, and the quotient is rounded down.
  total.value = std::floor(roundTo(p.dtype, total.value) / static_cast<double>(terms.size()));
  return total;
}

std::vector<Bounded> meanGradients(const Values& terms, const Bounded& g) {
  return {terms.size(), dividedByCount(g, std::ssize(terms))};
}

Bounded productOf(const Values& terms, const Precision& p) {
  if (terms.size() == 1) return p.exact(terms[0]);
  Bounded product = p.exact(1);
  for (const double term : terms) product = roundedToDType(product * p.exact(term));
  return product.withIf(mayLeaveRange(terms, p), uncertain::kOverflowInside);
}

// Autograd multiplies the cotangent by the whole product, and then divides by the term.
std::vector<Bounded> productGradients(const Values& terms, const Bounded& g) {
  const Precision& p = *g.precision;
  Values factors = terms;
  const auto zeros = std::erase(factors, 0.0);
  factors.push_back(g.value);
  const bool isFinite = std::ranges::all_of(factors, [](double x) { return std::isfinite(x); });
  const Bounded whole = productOf(factors, p).withIf(!isFinite, uncertain::kConvention);
  std::vector<Bounded> gradients;
  gradients.reserve(terms.size());
  for (const double term : terms) {
    const bool meetsZero = zeros > (term == 0 ? 1U : 0U);
    gradients.push_back(meetsZero ? p.exact(0).with(whole.propagated())
                                  : whole / p.exact(term == 0 ? 1 : term));
  }
  return gradients;
}

template <bool kLargest>
Bounded extremeOf(const Values& terms, const Precision& p) {
  double best = terms[0];
  for (const double term : terms) {
    if (std::isnan(term) || (kLargest ? term > best : term < best)) best = term;
  }
  return p.exact(best);
}

// Tied terms share the cotangent evenly, as in amax.
template <bool kLargest>
std::vector<Bounded> extremeGradients(const Values& terms, const Bounded& g) {
  const Precision& p = *g.precision;
  const double best = extremeOf<kLargest>(terms, p).value;
  if (std::isnan(best)) return {terms.size(), p.exact(0).with(uncertain::kConvention)};
  const Bounded share = dividedByCount(g, std::ranges::count(terms, best));
  std::vector<Bounded> gradients;
  gradients.reserve(terms.size());
  for (const double term : terms)
    gradients.push_back(term == best ? share : weighted(p.exact(0), g));
  return gradients;
}

constexpr std::array<Reduction, 5> kReductions{{
    {"sum", sumOf, sumGradients},
    {"mean", meanOf, meanGradients},
    {"prod", productOf, productGradients},
    {"amax", extremeOf<true>, extremeGradients<true>, true},
    {"amin", extremeOf<false>, extremeGradients<false>, true},
}};

class ScatterReduce : public ScatterAlong {
 public:
  explicit ScatterReduce(bool bySlice) : ScatterAlong(true, bySlice) {}

  Fields fields() override {
    Fields all = ScatterAlong::fields();
    all.insert(all.end(), {{"reduce", &reduce_, true}, {"include_self", &includesSelf_}});
    return all;
  }

  void draw(SampleContext& context) override {
    ScatterAlong::draw(context);
    Rng& rng = context.rng;
    reduce_ = rng.pick(offered()).name;
    includesSelf_ = rng.chance(0.5);
    if (rng.chance(0.5)) return;
    // Many terms for few places, as when a graph network pools its edges.
    const int axis = axisOf(context.self);
    Shape& source = context.operandSpecs[1].shape;
    source[axis] = rng.length(context.elementBudget * source[axis] / product(source) + 1);
    context.operandSpecs[0].shape[bySlice_ ? 0 : axis] = source[axis];
  }

  Shape resultShape(Operands operands) const override {
    require(std::ranges::count(offered(), reduce_, &Reduction::name) > 0, "reduce must be ",
            bySlice_ ? "" : "sum, ", "mean, prod, amax or amin");
    require(reduce_ != "mean" || dtype != DType::boolean, "there is no mean of bool");
    return ScatterAlong::resultShape(operands);
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    const Reduction& rule = reduction();
    out.exact = rule.selects;
    forEachMeeting(node, [&](Index target, const Values& terms, const Shape& /*sources*/) {
      out.set(target, rule.value(terms, node.precision));
    });
  }

  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    const Reduction& rule = reduction();
    forEachMeeting(node, [&](Index target, const Values& terms, const Shape& sources) {
      const std::vector<Bounded> gradients = rule.gradients(terms, node.cotangentAt(target));
      if (operand == kSource) {
        for (Index k = 0; const Index source : sources) out.set(source, gradients[k++]);
      } else if (terms.size() > sources.size()) {
        out.set(target, gradients.back());
      }
    });
  }

 private:
  // index_reduce leaves sums to index_add.
  std::span<const Reduction> offered() const {
    return std::span(kReductions).subspan(bySlice_ ? 1 : 0);
  }
  const Reduction& reduction() const {
    return *std::ranges::find(kReductions, reduce_, &Reduction::name);
  }

  // The terms are the elements `sources` of the source, and then the input's own if it takes part.
  template <class Visit>
  void forEachMeeting(const Evaluation& node, Visit visit) const {
    std::vector<Shape> sources(node.values().size());
    for (const Write& write : writesOf(node)) sources[write.target].push_back(write.source);
    Values terms;
    for (Index target = 0; target < std::ssize(sources); ++target) {
      terms.clear();
      for (const Index source : sources[target]) terms.push_back(node.values(kSource)[source]);
      if (includesSelf_ || terms.empty()) terms.push_back(node.values()[target]);
      visit(target, terms, sources[target]);
    }
  }

  std::string reduce_;
  bool includesSelf_ = true;
};

bool scatterReduce(std::string_view name, std::string_view overload, bool bySlice) {
  return registerOp<ScatterReduce>(
      {.name = name,
       .family = "index",
       .self = {.minRank = 1,
                .dtypes = bySlice ? AcceptedDTypes::numbers : AcceptedDTypes::everything,
                .mayBeEmpty = false},
       .minOperands = 3,
       .operands = {"input", "index", "source"},
       .roles = {Role::same, Role::index, Role::same},
       .variants = kOutAndInPlace,
       .aten = {strCat(name, overload),
                {"self",
                 "dim",
                 "index",
                 {bySlice ? "source" : "src", From{"source"}},
                 "reduce",
                 "include_self"}},
       .python = {strCat("torch.", name),
                  {"input", "dim", "index", "source", "reduce"},
                  {"include_self"}}},
      bySlice);
}

const std::array kRegistered{
    scatterReduce("scatter_reduce", ".two", false),
    scatterReduce("index_reduce", "", true),
};

}  // namespace
}  // namespace opdrift
