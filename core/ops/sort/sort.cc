// Operators that rank the elements along an axis.

#include <numeric>

#include "core/ops/support/lanes.h"
#include "core/ops/support/movement.h"

namespace opdrift {
namespace {

// One lane's positions in stable order. NaN is the largest value.
struct Ranking {
  Shape order;
  Shape tie;  // For each position, the first rank that holds the same value.

  Ranking(const Values& values, const Lane& lane, bool descending)
      : order(lane.length), tie(lane.length) {
    const auto at = [&](Index position) { return values[lane[position]]; };
    const auto isLess = [](double a, double b) {
      return a < b || (!std::isnan(a) && std::isnan(b));
    };
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](Index a, Index b) {
      return descending ? isLess(at(b), at(a)) : isLess(at(a), at(b));
    });
    for (Index rank = 0, first = 0; rank < lane.length; ++rank) {
      if (!sameValue(at(order[rank]), at(order[first]))) first = rank;
      tie[order[rank]] = first;
    }
  }

  bool isTied(Index position) const {
    const Index next = tie[position] + 1;
    return next < std::ssize(order) && tie[order[next]] == tie[position];
  }

  // A right choice of the leading positions that keeps as many of the proposed ones as it can.
  Shape nearestTo(const Values& proposed, bool isSorted) const {
    Shape chosen(proposed.size(), -1);
    Shape wanted(order.size());  // How many more of each tie.
    std::vector<bool> taken(order.size());
    for (std::size_t k = 0; k < chosen.size(); ++k) ++wanted[tie[order[k]]];
    const auto take = [&](std::size_t k, Index position) {
      if (taken[position] || wanted[tie[position]] == 0) return;
      taken[position] = true;
      --wanted[tie[position]];
      chosen[k] = position;
    };
    for (std::size_t k = 0; k < chosen.size(); ++k) {
      if (proposed[k] < 0 || proposed[k] >= static_cast<double>(order.size())) continue;
      const auto position = static_cast<Index>(proposed[k]);
      if (!isSorted || tie[position] == tie[order[k]]) take(k, position);
    }
    for (std::size_t k = 0, rank = 0; k < chosen.size(); ++k) {
      while (chosen[k] < 0) take(k, order[rank++]);
    }
    return chosen;
  }
};

// The values, the indices and the gradient all follow from one right choice of positions: the
// backend's own, as far as that is right.
class Ranked : public BoundOp {
 public:
  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    out.exact = true;
    for (Index i = 0; const Choice& choice : choicesOf(node).all)
      out.set(i++, Bounded{node.values()[choice.element]}.withIf(hidesOrder(node),
                                                                 uncertain::kAmbiguous));
  }

  void laterResult(const Evaluation& node, int /*number*/, ExpectedTensor& out) const override {
    out.exact = true;
    for (Index i = 0; const Choice& choice : choicesOf(node).all)
      out.value[i++] = static_cast<double>(choice.position);
  }

  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    const Choices& choices = choicesOf(node);
    out.exact = true;
    for (Index i = 0; const Choice& choice : choices.all) {
      out.set(choice.element,
              node.cotangentAt(i++).withIf(hidesOrder(node), uncertain::kAmbiguous));
    }
    for (const Index element : choices.hiddenTies)
      out.uncertainties[element] = uncertain::kAmbiguous;
  }

 protected:
  int axisOf(const TensorType& type) const { return checkedAxis("dim", dim_, type.rank()); }

  Index dim_ = -1;
  bool isDescending_ = false;
  bool isStable_ = false;
  bool isSorted_ = true;

 private:
  struct Choice {
    Index position;  // Along the axis.
    Index element;
  };
  struct Choices {
    std::vector<Choice> all;
    Shape hiddenTies;  // Elements that may have changed places, for all that a compiler shows.
  };

  bool hidesOrder(const Evaluation& node) const {
    return !isSorted_ && node.indices == nullptr && node.resultType.size(dim_) > 1;
  }

  const Choices& choicesOf(const Evaluation& node) const {
    return node.remembered([&] {
      Choices choices{std::vector<Choice>(node.resultType.elements())};
      if (choices.all.empty()) return choices;
      const int axis = axisOf(node.type());
      const std::vector<Lane> lanes = lanesOf(node.type(), axis);
      for (Index i = 0; const Lane& result : lanesOf(node.resultType, axis))
        choose(node, lanes[i++], result, choices);
      return choices;
    });
  }

  void choose(const Evaluation& node, const Lane& lane, const Lane& result,
              Choices& choices) const {
    const Ranking ranking(node.values(), lane, isDescending_);
    Values proposed(result.length, -1);
    if (!isStable_ && node.indices != nullptr) {
      for (Index k = 0; k < result.length; ++k) proposed[k] = node.indices->values[result[k]];
    }
    for (Index k = 0; const Index position : ranking.nearestTo(proposed, isSorted_))
      choices.all[result[k++]] = {position, lane[position]};
    if (isStable_ || node.indices != nullptr) return;
    for (Index position = 0; position < lane.length; ++position) {
      if (ranking.tie[position] < result.length && ranking.isTied(position))
        choices.hiddenTies.push_back(lane[position]);
    }
  }
};

class Sort : public Ranked {
 public:
  Fields fields() override {
    return {{"dim", &dim_}, {"descending", &isDescending_}, {"stable", &isStable_}};
  }

  void draw(SampleContext& context) override {
    dim_ = context.rng.axis(context.self.shape);
    isDescending_ = context.rng.chance(0.5);
    isStable_ = context.rng.chance(0.5);
  }

  Shape resultShape(Operands operands) const override {
    axisOf(operands[0].type);
    return operands[0].type.shape;
  }

  void lower(CallBuilder& calls) const override {
    calls(isStable_ ? AtenCall("sort.stable", {"self", "stable", "dim", "descending"})
                    : AtenCall("sort", {"self", "dim", "descending"}));
  }
};

class TopK : public Ranked {
 public:
  TopK() { isDescending_ = true; }

  Fields fields() override {
    return {
        {"k", &count_, true}, {"dim", &dim_}, {"largest", &isDescending_}, {"sorted", &isSorted_}};
  }

  void draw(SampleContext& context) override {
    // The CPU kernel changes its algorithm where the axis is this many times as long as k.
    constexpr Index kPartialSortRatio = 64;
    Rng& rng = context.rng;
    dim_ = rng.axis(context.self.shape);
    const Index size = context.self.size(dim_);
    count_ = std::min(size, rng.oneOf<Index>({1, size, rng.between(0, size), rng.length(size + 1),
                                              size / kPartialSortRatio + rng.below(2)}));
    if (count_ == 0 && rng.chance(0.8)) count_ = std::min<Index>(size, 2);
    isDescending_ = rng.chance(0.6);
    isSorted_ = rng.chance(0.6);
  }

  Shape resultShape(Operands operands) const override {
    Shape shape = operands[0].type.shape;
    Index& size = shape[axisOf(operands[0].type)];
    checkCount("k", count_, 0, size);
    size = count_;
    return shape;
  }

 private:
  Index count_ = 0;
};

const std::array kRegistered{
    registerOp<Sort>(
        {.name = "sort", .family = "sort", .self = kAnyTensor, .laterResults = {kIndices}}),
    registerOp<TopK>({.name = "topk",
                      .family = "sort",
                      .self = {.minRank = 1, .dtypes = AcceptedDTypes::numbers},
                      .laterResults = {kIndices}}),
};

}  // namespace
}  // namespace opdrift
