#include <algorithm>

#include "core/ops/support/indices.h"
#include "core/ops/support/lanes.h"
#include "core/ops/support/reduction.h"

namespace opdrift {
namespace {

int classAxisOf(const TensorType& logits) { return logits.rank() == 1 ? 0 : 1; }

Shape samplesOf(const TensorType& logits) {
  Shape shape = logits.shape;
  shape.erase(shape.begin() + classAxisOf(logits));
  return shape;
}

struct Settings {
  Reduction reduction;
  Index ignoreIndex = kDefaultIgnoreIndex;
  double smoothing = 0;
};

// LibTorch composes this loss of other operators, so in half types every step below is stored.
class Terms {
 public:
  Terms(const Settings& settings, const Evaluation& node)
      : settings_(settings),
        node_(node),
        p_(node.precision),
        lanes_(lanesOf(node.type(), classAxisOf(node.type()))),
        classes_(node.type().size(classAxisOf(node.type()))),
        byClass_(node.type(1).dtype == DType::i64),
        kept_(p_.scalar(1 - settings.smoothing)),
        spread_(p_.scalar(settings.smoothing / static_cast<double>(classes_))),
        divisor_(divisor()),
        normaliser_(node.values(), lanes_) {
    logs_.reset(node.type().elements());
    logSoftmax(node_, lanes_, normaliser_, node_.type().rank() <= 2, logs_);
    if (p_.half)
      logs_.updateEach(p_, [](Index /*i*/, const Bounded& log) { return roundedToDType(log); });
  }

  void losses(ExpectedTensor& out) const {
    const bool reduces = !settings_.reduction.isNone();
    const bool spreadsOut = smooths() || !byClass_;
    const ExpectedTensor terms = spreadsOut ? lossesAtEveryClass() : ExpectedTensor();
    const auto addOverClasses = [&](Index sample, Sum& sum) {
      for (Index c = 0; c < classes_; ++c) sum.add(-terms.at(lanes_[sample][c], p_));
    };
    Sum hits;
    Sum spreads;
    for (Index sample = 0; sample < std::ssize(lanes_); ++sample) {
      if (isIgnored(sample)) continue;
      // With probabilities, the terms of all samples go into one sum.
      if (reduces && !byClass_) {
        addOverClasses(sample, spreads);
        continue;
      }
      Sum own;
      if (spreadsOut) addOverClasses(sample, own);
      const Bounded spread = spreadsOut ? roundedToDType(own.total(p_)) : p_.exact(0);
      const Bounded hit =
          byClass_ ? -weigh(logAt(sample, classOf(sample)), classOf(sample)) : p_.exact(0);
      if (!reduces) out.set(sample, blend(hit, spread));
      hits.add(hit);
      spreads.add(spread);
    }
    if (!reduces) return;
    out.set(0, blend(averaged(roundedToDType(nllTotal(hits))),
                     averaged(roundedToDType(spreads.total(p_)))));
  }

  void logitGradients(ExpectedTensor& out) const {
    const ExpectedTensor upstream = logGradients();
    const ExpectedTensor totals = sumAlong(lanes_, upstream, p_);
    const auto gradient = [&](Index i, const Precision& p, const Bounded& probability)
                              __attribute__((always_inline)) {
                                return upstream.at(i, p) - weighted(totals.at(i, p), probability);
                              };
    // The forward pass's exponentials serve again, which makes this vector code.
    Index inexact = 0;
    out.setEach(p_, [&](Index i, const Precision& p) {
      const Bounded log = logs_.at(i, p);
      inexact += log.error < 1 ? 0 : 1;
      return gradient(i, p, expWithValue(log, normaliser_.powers[i] / normaliser_.sum[i]));
    });
    for (Index i = 0; inexact > 0 && i < out.size(); ++i) {
      const Bounded log = logs_.at(i, p_);
      if (!(log.error < 1)) out.set(i, gradient(i, p_, exp(log)));
    }
  }

  void probabilityGradients(ExpectedTensor& out) const {
    for (Index sample = 0; sample < std::ssize(lanes_); ++sample) {
      const Bounded g = -averaged(settings_.reduction.cotangentOf(node_, sample));
      for (Index c = 0; c < classes_; ++c) {
        const Bounded term = roundedToDType(weigh(g, c) * logAt(sample, c));
        out.set(lanes_[sample][c], smooths() ? weighted(kept_, term) : term);
      }
    }
  }

 private:
  bool smooths() const { return settings_.smoothing > 0; }
  bool hasWeights() const { return node_.operands.size() == 3; }
  Index classOf(Index sample) const { return static_cast<Index>(node_.values(1)[sample]); }
  bool isIgnored(Index sample) const {
    return byClass_ && classOf(sample) == settings_.ignoreIndex;
  }

  Bounded weigh(const Bounded& a, Index c) const {
    return hasWeights() ? roundedToDType(weighted(node_.at(2, c), a)) : a;
  }
  Bounded averaged(const Bounded& a) const {
    return settings_.reduction.isMean() ? roundedToDType(a / divisor_) : a;
  }

  void weighEach(ExpectedTensor& terms) const {
    if (!hasWeights()) return;
    Values weights(terms.size());
    for (const Lane& lane : lanes_) {
      for (Index c = 0; c < classes_; ++c) weights[lane[c]] = node_.values(2)[c];
    }
    terms.updateEach(p_, [weight = weights.data()](Index i, const Bounded& term) {
      return roundedToDType(weighted(term.precision->exact(weight[i]), term));
    });
  }

  void timesProbabilities(ExpectedTensor& terms) const {
    const double* target = node_.values(1).data();
    terms.updateEach(p_, [target, kept = kept_, spread = roundedToDType(spread_),
                          smooths = smooths()](Index i, const Bounded& term) {
      const Precision& p = *term.precision;
      const Bounded given = p.exact(target[i]);
      const Bounded share = {kept.value, kept.error, 0, &p};
      const Bounded smoothed = roundedToDType(roundedToDType(weighted(share, given)) + spread);
      return roundedToDType(weighted(select(smooths, smoothed, given), term));
    });
  }

  Bounded logAt(Index sample, Index c) const { return logs_.at(lanes_[sample][c], p_); }

  Bounded nllTotal(const Sum& sum) const {
    return sum.total(p_, nllRoundings(sum.terms, node_.type(), p_));
  }

  Bounded divisor() const {
    Sum weights;
    for (Index sample = 0; sample < std::ssize(lanes_); ++sample) {
      if (isIgnored(sample)) continue;
      weights.add(byClass_ && hasWeights() ? node_.at(2, classOf(sample)) : p_.exact(1));
    }
    if (!byClass_) return p_.exact(weights.value);
    return roundedToDType(hasWeights() || p_.cuda ? nllTotal(weights) : p_.exact(weights.value));
  }

  // Negated. They are for the target's probabilities, or else for smoothing.
  ExpectedTensor lossesAtEveryClass() const {
    ExpectedTensor terms = logs_;
    if (!byClass_) timesProbabilities(terms);
    weighEach(terms);
    return terms;
  }

  Bounded blend(const Bounded& hit, const Bounded& spread) const {
    if (!byClass_) return spread;
    return smooths() ? roundedToDType(weighted(kept_, hit)) + roundedToDType(spread_ * spread)
                     : hit;
  }

  // Calls visit(sample, shareOf(its cotangent)), leaving out those that are ignored.
  template <class ShareOf, class Visit>
  void forEachShare(ShareOf shareOf, Visit visit) const {
    std::optional<Bounded> share;
    for (Index sample = 0; sample < std::ssize(lanes_); ++sample) {
      if (isIgnored(sample)) continue;
      if (!share || settings_.reduction.isNone())
        share = averaged(shareOf(-settings_.reduction.cotangentOf(node_, sample)));
      visit(sample, *share);
    }
  }

  // The gradient of the loss with respect to the log-probabilities.
  ExpectedTensor logGradients() const {
    ExpectedTensor out;
    out.reset(logs_.size());
    if (smooths() || !byClass_) {
      forEachShare([&](const Bounded& g) { return byClass_ ? roundedToDType(g * spread_) : g; },
                   [&](Index sample, const Bounded& share) {
                     for (Index c = 0; c < classes_; ++c) out.set(lanes_[sample][c], share);
                   });
      weighEach(out);
    }
    if (!byClass_) {
      timesProbabilities(out);
      return out;
    }
    forEachShare(
        [&](const Bounded& g) { return smooths() ? roundedToDType(weighted(kept_, g)) : g; },
        [&](Index sample, const Bounded& share) {
          const Index at = lanes_[sample][classOf(sample)];
          const Bounded hit = weigh(share, classOf(sample));
          out.set(at, smooths() ? roundedToDType(out.at(at, p_) + hit) : hit);
        });
    return out;
  }

  const Settings& settings_;
  const Evaluation& node_;
  const Precision& p_;
  std::vector<Lane> lanes_;
  Index classes_;
  bool byClass_;
  Bounded kept_;
  Bounded spread_;
  Bounded divisor_;
  Normaliser normaliser_;
  ExpectedTensor logs_;
};

struct CrossEntropy : BoundOp, Settings {
  Fields fields() override {
    return {reduction.field(), {"ignore_index", &ignoreIndex}, {"label_smoothing", &smoothing}};
  }

  void draw(SampleContext& context) override {
    Rng& rng = context.rng;
    const Index classes = context.self.size(classAxisOf(context.self));
    reduction.draw(rng);
    if (rng.chance(0.45)) {
      smoothing = rng.oneOf({0.1, 0.1, 0.5, 1.0, static_cast<double>(rng.below(1000)) / 1000});
    }
    if (rng.chance(0.2)) {
      context.operandSpecs.push_back({context.self.shape, OperandSpec::Kind::probabilities});
    } else {
      context.operandSpecs.push_back(
          drawClasses(rng, samplesOf(context.self), classes, ignoreIndex));
    }
    if (rng.chance(0.5)) context.operandSpecs.push_back({{classes}, OperandSpec::Kind::weights});
  }

  int operandsWithRows(Operands operands) const override {
    return reduction.isNone() && operands[0].type.rank() > 1 ? 2 : 0;
  }

  Shape resultShape(Operands operands) const override {
    const TensorType& logits = operands[0].type;
    const Index classes = logits.size(classAxisOf(logits));
    require(classes > 0, "cross_entropy needs one class or more");
    require(smoothing >= 0 && smoothing <= 1, "label_smoothing must be from 0 to 1");
    if (operands[1].type.dtype == DType::i64) {
      require(operands[1].type.shape == samplesOf(logits),
              "a target of classes must have the shape ", samplesOf(logits));
      checkIndices("target", operands[1], classes, ignoreIndex);
    } else {
      require(operands[1].type == logits, "a target of probabilities must have the shape ",
              logits.shape);
      require(ignoreIndex < 0, "ignore_index needs a target of classes, of dtype i64");
    }
    require(operands.size() == 2 ||
                (operands[2].type.shape == Shape{classes} && !operands[2].needsGrad),
            "the weight must have the shape [", classes, "], and no gradient");
    return reduction.resultShape(samplesOf(logits));
  }

  std::vector<InnerCall> innerCalls(Operands operands) const override {
    return {{"log_softmax", {{0}}, {{"dim", Index{classAxisOf(operands[0].type)}}}}};
  }

  const Terms& termsOf(const Evaluation& node) const {
    return node.remembered([&] { return Terms(*this, node); });
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    termsOf(node).losses(out);
  }

  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    const Terms& terms = termsOf(node);
    operand == 0 ? terms.logitGradients(out) : terms.probabilityGradients(out);
  }
};

const bool kRegistered =
    registerOp<CrossEntropy>({.name = "cross_entropy",
                              .family = "loss",
                              .core = true,
                              .self = {.minRank = 1},
                              .minOperands = 2,
                              .operands = {"input", "target", "weight"},
                              .roles = {Role::same, Role::classes, Role::constant},
                              .aten = "cross_entropy_loss",
                              .python = "F.cross_entropy"});

}  // namespace
}  // namespace opdrift
