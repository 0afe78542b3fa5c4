// Reductions and scans that select an element, and those of truth values.

#include "core/ops/support/groups.h"

namespace opdrift {
namespace {

// Whether `a` is a better choice than `b`. NaN beats everything.
bool beats(double a, double b, bool largest) {
  return !std::isnan(b) && (std::isnan(a) || (largest ? a > b : a < b));
}

// `best`, or the position that the backend chose if that holds the same value.
Index follow(const Values& lane, Index best, Index last, const HostTensor* chosen, Index i) {
  const double at = chosen != nullptr ? chosen->values[i] : -1;
  const bool isAsGood = at >= 0 && at <= static_cast<double>(last) &&
                        sameValue(lane[static_cast<Index>(at)], lane[best]);
  return isAsGood ? static_cast<Index>(at) : best;
}

struct Choice {
  Index position;  // Along the axis.
  Index element;
};

// The values, the indices and the gradient all follow from the choices.
template <class Base>
class Selecting : public Base {
 public:
  using Base::Base;

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    if (this->definition->resultRule == ResultDTypeRule::index) return laterResult(node, 0, out);
    out.exact = true;
    for (Index i = 0; const Choice& choice : choices(node))
      out.value[i++] = node.values()[choice.element];
  }

  void laterResult(const Evaluation& node, int /*number*/, ExpectedTensor& out) const override {
    out.exact = true;
    for (Index i = 0; const Choice& choice : choices(node))
      out.value[i++] = static_cast<double>(choice.position);
  }

  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    std::vector<Sum> sums(out.size());
    for (Index i = 0; const Choice& choice : choices(node))
      sums[choice.element].add(node.cotangentAt(i++));
    // The shares are scattered into the result, and so added in the stored type.
    setTotals(node.precision, sums, out, {1, -1});
  }

 protected:
  virtual std::vector<Choice> choices(const Evaluation& node) const = 0;
};

struct Extreme : Selecting<Reducing<BoundOp>> {
  bool largest;

  explicit Extreme(bool isMax) : Selecting(false), largest(isMax) {}

  std::vector<Choice> choices(const Evaluation& node) const override {
    const Groups all = groups(node.type());
    std::vector<Choice> found;
    for (Index i = 0; i < all.count(); ++i) {
      const Values lane = all.pick(node.values(), i);
      Index best = 0;
      for (Index k = 1; k < std::ssize(lane); ++k)
        best = beats(lane[k], lane[best], largest) ? k : best;
      best = follow(lane, best, std::ssize(lane) - 1,
                    definition->laterResults.empty() ? node.result : node.indices, i);
      found.push_back({best, all[i][best]});
    }
    return found;
  }
};

struct RunningExtreme : Selecting<BoundOp> {
  bool largest;
  Index dim = 0;

  explicit RunningExtreme(bool isMax) : largest(isMax) {}

  Fields fields() override { return {{"dim", &dim, true}}; }
  void draw(SampleContext& context) override { dim = context.rng.axis(context.self.shape); }

  Shape resultShape(Operands operands) const override {
    checkedAxis("dim", dim, operands[0].type.rank());
    return operands[0].type.shape;
  }

  std::vector<Choice> choices(const Evaluation& node) const override {
    const Groups all(node.type().shape, {checkedAxis("dim", dim, node.type().rank())});
    std::vector<Choice> found(node.values().size());
    for (Index i = 0; i < all.count(); ++i) {
      const Values lane = all.pick(node.values(), i);
      for (Index k = 0, best = 0; k < std::ssize(lane); ++k) {
        best = beats(lane[k], lane[best], largest) ? k : best;
        const Index at = follow(lane, best, k, node.indices, all[i][k]);
        found[all[i][k]] = {at, all[i][at]};
      }
    }
    return found;
  }
};

struct Truth : Reducing<BoundOp> {
  bool needsAll;

  explicit Truth(bool isAll) : Reducing(false), needsAll(isAll) {}

  // For compatibility, bytes give bytes.
  std::optional<DType> resultDType() const override {
    return dtype == DType::u8 ? dtype : DType::boolean;
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    const Groups all = groups(node.type());
    for (Index i = 0; i < all.count(); ++i) {
      const Index zeros = std::ranges::count(all.pick(node.values(), i), 0.0);
      out.value[i] = (needsAll ? zeros == 0 : zeros < std::ssize(all[i])) ? 1 : 0;
    }
  }
};

constexpr InputConstraint kAny{.minRank = 1, .dtypes = AcceptedDTypes::everything};
constexpr InputConstraint kNumbers{
    .minRank = 1, .dtypes = AcceptedDTypes::numbers, .mayBeEmpty = false};

const std::array kRegistered{
    registerOp<Extreme>({.name = "max",
                         .family = "reduction",
                         .self = kNumbers,
                         .laterResults = {kIndices},
                         .aten = "max.dim"},
                        true),
    registerOp<Extreme>({.name = "min",
                         .family = "reduction",
                         .self = kNumbers,
                         .laterResults = {kIndices},
                         .aten = "min.dim"},
                        false),
    registerOp<Extreme>({.name = "argmax",
                         .family = "reduction",
                         .self = kNumbers,
                         .resultRule = ResultDTypeRule::index,
                         .variants = kOut},
                        true),
    registerOp<Extreme>({.name = "argmin",
                         .family = "reduction",
                         .self = kNumbers,
                         .resultRule = ResultDTypeRule::index,
                         .variants = kOut},
                        false),
    registerOp<RunningExtreme>(
        {.name = "cummax", .family = "scan", .self = kAny, .laterResults = {kIndices}}, true),
    registerOp<RunningExtreme>(
        {.name = "cummin", .family = "scan", .self = kAny, .laterResults = {kIndices}}, false),
    registerOp<Truth>({.name = "all",
                       .family = "reduction",
                       .self = kAny,
                       .differentiable = false,
                       .variants = kOut,
                       .aten = "all.dim"},
                      true),
    registerOp<Truth>({.name = "any",
                       .family = "reduction",
                       .self = kAny,
                       .differentiable = false,
                       .variants = kOut,
                       .aten = "any.dim"},
                      false),
};

}  // namespace
}  // namespace opdrift
