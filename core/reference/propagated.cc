#include "core/reference/propagated.h"

#include <utility>

#include "core/ops/support/binary.h"
#include "core/ops/support/kit.h"
#include "core/reference/reference.h"

namespace opdrift {
namespace {

// A compiler may replace an operator with any equal formula, such as exp(x) - 1 for expm1(x), whose
// error is relative to its terms and not to its result.
constexpr double kRewriteRoundoffs = 32;
constexpr double kRewriteStores = 4;
constexpr int kUnshaken = -1;
constexpr int kProbesOfConvention = 4;
// These go through the conventions in order. In later probes, each node draws its own.
constexpr int kProbesInStep = 32;
// A kernel may give exactly 0 or 1 near them, which a later test for equality sees. No random move
// would land there, so this probe moves values onto whole numbers.
constexpr int kSaturating = 8;
// And this one onto zero, which need not be the nearest whole number within a wide bound.
constexpr int kVanishing = 9;

// What makes the tensors that follow this one not comparable.
UncertaintyFlags uncertaintiesPassedOnBy(const ExpectedTensor& estimate,
                                         const Precision& precision) {
  UncertaintyFlags uncertainties = 0;
  for (Index i = 0; i < estimate.size(); ++i) {
    uncertainties |= estimate.at(i, precision).propagated();
    if (finiteSize(estimate.value[i]) > precision.storeLargest)
      uncertainties |= uncertain::kOverflowInside;
  }
  if ((uncertainties & uncertain::kMayBeNonFinite) != 0) uncertainties |= uncertain::kConvention;
  // --strict asks about overflow inside one operator, and not about what follows from it.
  if ((uncertainties & uncertain::kOverflowInside) != 0)
    uncertainties |= uncertain::kIllConditioned;
  return uncertainties & uncertain::kSkipReasons;
}

// As in alpha * (exp(x) - 1), whose terms are that much larger.
double factorOnTerms(const Node& node) {
  double factor = 1;
  for (const auto& [name, value] : node.attributes) {
    const auto* real = std::get_if<double>(&value);
    const auto* whole = std::get_if<Index>(&value);
    if ((name == "alpha" || name == "scale") && (real != nullptr || whole != nullptr))
      factor *= std::max(1.0, std::abs(real != nullptr ? *real : static_cast<double>(*whole)));
  }
  return factor;
}

// What a comparison is given in place of a second tensor, and otherwise 0.
double scalarOperandOf(const Node& node) {
  for (const auto& [name, value] : node.attributes) {
    const auto* reals = std::get_if<Values>(&value);
    const auto* wholes = std::get_if<Shape>(&value);
    if (name == "other" && reals != nullptr && !reals->empty()) return reals->front();
    if (name == "other" && wholes != nullptr && !wholes->empty())
      return static_cast<double>(wholes->front());
  }
  return 0;
}

bool isAllFinite(const Values& values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

}  // namespace

// One run of the reference. Probes come in pairs that move each element in opposite directions, and
// every other pair moves the inputs too, which finds the kinks and ties that a gradient turns on.
class PropagatedBounds::Walk {
 public:
  Walk(PropagatedBounds& bounds, int probe)
      : bounds_(bounds),
        graph_(bounds.graph_),
        trace_(bounds.start_),
        probe_(probe),
        movesInputs_(probe >= 0 && probe / 2 % 2 == 1),
        rng_(mix(probe / 2)) {}

  bool movesInputs() const { return movesInputs_; }

  void runForward() {
    for (ValueId id = 0; id < graph_.size(); ++id)
      graph_[id].op == nullptr ? enter(id) : forward(id);
  }

  void run() {
    runForward();
    const std::vector<bool> reached = graph_.reachedByBackward();
    for (ValueId id = graph_.size() - 1; id >= 0; --id) {
      if (reached[id]) backward(id, reached);
    }
  }

 private:
  // The first probes move all elements the same way, as a biased rounding would.
  double direction() {
    const bool isUp = probe_ < 4 || rng_.chance(0.5);
    return (probe_ < 4 ? 1 : 0.5 + rng_.unit() / 2) * (isUp == (probe_ % 2 == 0) ? 1 : -1);
  }

  bool landsOnWholeNumbers() const { return probe_ == kSaturating || probe_ == kVanishing; }

  SharedTensor moved(ValueId id, const ExpectedTensor& estimate) {
    HostTensor tensor{graph_[id].type, estimate.value};
    const Precision precision = bounds_.precisionOf(id);
    for (Index i = 0; i < estimate.size() && probe_ != kUnshaken && !estimate.exact; ++i) {
      double& value = tensor.values[i];
      if (!std::isfinite(value)) continue;
      const double bound = precision.bound(value, estimate.error[i]);
      const double whole = probe_ == kVanishing ? 0 : std::round(value);
      value = landsOnWholeNumbers() && std::abs(whole - value) <= bound
                  ? whole
                  : value + direction() * bound;
    }
    return std::make_shared<const HostTensor>(std::move(tensor));
  }

  void note(Envelope& envelope, const ExpectedTensor& estimate) const {
    if (probe_ == kUnshaken) {
      envelope.own = estimate;
      envelope.spread.assign(estimate.size(), 0);
      return;
    }
    for (Index i = 0; i < estimate.size(); ++i) {
      if (sameValue(estimate.value[i], envelope.own.value[i])) continue;
      const double distance = std::abs(estimate.value[i] - envelope.own.value[i]);
      envelope.spread[i] = std::max(envelope.spread[i], std::isnan(distance) ? HUGE_VAL : distance);
    }
  }

  // A formula that is equal on paper may square its terms, and meets NaN in its own way.
  UncertaintyFlags uncertaintiesOf(const Values& values, const Precision& precision,
                                   bool computes) const {
    if (bounds_.terms_.strict) return 0;
    const bool defines = bounds_.terms_.definesNonFinite;
    const double largest = largestFinite(values);
    if (computes && largest * largest > (defines ? precision.workLargest : precision.storeLargest))
      return uncertain::kOverflowInside;
    return defines || isAllFinite(values) ? 0 : uncertain::kConvention;
  }

  ExpectedTensor rewritten(ExpectedTensor estimate, ValueId id, ValueId owner, double scale) const {
    const DType dtype = graph_[owner].type.dtype;
    // A compiler may leave out the rounding of a cast.
    const bool casts = graph_[graph_.operandIds(id)[0]].type.dtype != graph_[id].type.dtype;
    estimate.exact = estimate.exact && !(casts && isFloat(dtype));
    if (estimate.exact) return estimate;
    scale *= factorOnTerms(*graph_.program()[id].node());
    Precision p = bounds_.precisionOf(owner);
    if (isFloat(graph_[id].boundOp->dtype)) p.coarsen(graph_[id].boundOp->dtype);
    for (Index i = 0; i < estimate.size(); ++i) {
      const double size = finiteSize(estimate.value[i]);
      estimate.error[i] += kRewriteRoundoffs * p.workRoundoff * (scale + size) +
                           kRewriteStores * p.storeRoundoff * (1 + size);
    }
    return estimate;
  }

  NodeReference referenceOf(ValueId id) {
    const Terms& terms = bounds_.terms_;
    Precision precision(graph_[id].boundOp->dtype, terms.cuda, terms.strict);
    precision.anyFormula = true;
    return {graph_, trace_, id, precision, buffer_};
  }

  int conventionOf(ValueId id, const NodeReference& node) const {
    if (probe_ < kProbesInStep)
      return std::max(probe_, 0) / kProbesOfConvention % node.conventions();
    return static_cast<int>(mix(mix(probe_) + id) % node.conventions());
  }

  void enter(ValueId id) {
    const Values& values = trace_[id].value->values;
    if (!isAllFinite(values)) bounds_.backwardUncertainties_ |= uncertain::kConvention;
    if (!movesInputs_ || !graph_[id].needsGrad) return;
    buffer_.reset(std::ssize(values));
    buffer_.value = values;
    trace_[id].value = moved(id, buffer_);
  }

  // A compiler may keep a half result in float32 for one of its uses, and round it for another. So
  // where the two meet again, a comparison need not find them equal.
  SharedTensor firstOperandOf(ValueId id) {
    const ValueId operand = graph_.operandIds(id)[0];
    if (graph_[id].type.dtype != DType::boolean || !isHalf(graph_[operand].type.dtype) ||
        !isRounded_[operand] || probe_ == kUnshaken || landsOnWholeNumbers())
      return trace_[operand].value;
    HostTensor tensor = *trace_[operand].value;
    for (double& value : tensor.values) value *= 1 + direction() * info(tensor.type.dtype).roundoff;
    return std::make_shared<const HostTensor>(std::move(tensor));
  }

  const Values& unshaken(ValueId id) const {
    return graph_[id].op == nullptr ? bounds_.start_[id].value->values
                                    : bounds_.results_[id].own.value;
  }

  // How far each element may lie from the reference, by the probes so far.
  Values reachOf(ValueId id) const {
    Values reach(graph_[id].type.elements());
    if (!isRounded_[id] || !isFloat(graph_[id].type.dtype)) return reach;
    const Envelope& envelope = bounds_.results_[id];
    const ExpectedTensor& own = envelope.own;
    const Precision precision = bounds_.precisionOf(id);
    for (Index i = 0; i < own.size(); ++i) {
      const double bound = own.exact ? 0 : precision.bound(own.value[i], own.error[i]);
      reach[i] = finiteSize(envelope.spread[i] + bound);
    }
    return reach;
  }

  // No random move makes two numbers equal, although rounding may.
  void meetEqualities(ValueId id, ExpectedTensor& estimate) {
    const Shape& shape = graph_[id].type.shape;
    Values gap(estimate.size(), scalarOperandOf(*graph_.program()[id].node()));
    Values slack(estimate.size());
    for (double sign = -1; const ValueId operand : graph_.operandIds(id)) {
      const Values ownReach = reachOf(operand);
      const Broadcast values(unshaken(operand), graph_[operand].type.shape, shape);
      const Broadcast reach(ownReach, graph_[operand].type.shape, shape);
      for (Index i = 0; i < estimate.size(); ++i) {
        gap[i] += sign * values.data()[i];
        slack[i] += reach.data()[i];
      }
      sign = -sign;
    }
    for (Index i = 0; i < estimate.size(); ++i) {
      if (gap[i] != 0 && std::abs(gap[i]) <= slack[i] && direction() > 0)
        estimate.value[i] = 1 - unshaken(id)[i];
    }
  }

  // The probes would step over a pole, and see only small results on either side of it.
  void meetPoles(ValueId id, double period, ExpectedTensor& estimate) {
    const ValueId operand = graph_.operandIds(id)[0];
    const Values reach = reachOf(operand);
    for (Index i = 0; i < estimate.size(); ++i) {
      if (std::abs(std::remainder(unshaken(operand)[i] - period / 2, period)) < reach[i])
        estimate.value[i] = direction() * HUGE_VAL;
    }
  }

  void forward(ValueId id) {
    double scale = 1;
    for (const ValueId operand : graph_.operandIds(id))
      scale = std::max(scale, largestFinite(trace_[operand].value->values));
    SharedTensor& first = trace_[graph_.operandIds(id)[0]].value;
    const SharedTensor asOthersSeeIt = std::exchange(first, firstOperandOf(id));
    NodeReference node = referenceOf(id);
    ExpectedTensor estimate = rewritten(node.result(conventionOf(id, node)), id, id, scale);
    first = asOthersSeeIt;
    const OpDef& op = *graph_[id].op;
    if (probe_ != kUnshaken && op.testsEquality) meetEqualities(id, estimate);
    if (probe_ != kUnshaken && op.periodOfPoles != 0) meetPoles(id, op.periodOfPoles, estimate);
    isRounded_[id] = !estimate.exact ||
                     std::ranges::any_of(graph_.operandIds(id),
                                         [&](ValueId each) -> bool { return isRounded_[each]; });
    Envelope& envelope = bounds_.results_[id];
    if (!movesInputs_) note(envelope, estimate);
    trace_[id].value = moved(id, estimate);
    if (probe_ != kUnshaken) return;
    const Precision& precision = node.precision();
    const bool computes = !estimate.exact;
    envelope.conventions = node.conventions();
    envelope.inherited = uncertaintiesOf(estimate.value, precision, computes);
    for (const ValueId operand : graph_.operandIds(id)) {
      const Envelope& before = bounds_.results_[operand];
      envelope.inherited |= before.inherited |
                            uncertaintiesPassedOnBy(before.own, bounds_.precisionOf(operand)) |
                            uncertaintiesOf(trace_[operand].value->values, precision, computes);
    }
    if (!graph_[id].needsGrad) return;
    bounds_.backwardUncertainties_ |= envelope.inherited |
                                      uncertaintiesPassedOnBy(estimate, bounds_.precisionOf(id)) |
                                      (isAllFinite(estimate.value) ? 0 : uncertain::kConvention);
  }

  void distrust(const ExpectedTensor& gradient, ValueId owner) {
    if (probe_ != kUnshaken) return;
    const Precision precision = bounds_.precisionOf(owner);
    bounds_.backwardUncertainties_ |= uncertaintiesPassedOnBy(gradient, precision) |
                                      uncertaintiesOf(gradient.value, precision, true) |
                                      (isAllFinite(gradient.value) ? 0 : uncertain::kConvention);
  }

  void backward(ValueId id, const std::vector<bool>& reached) {
    expectTotalGradient(graph_, trace_, id, bounds_.precisionOf(id), buffer_);
    distrust(buffer_, id);
    if (graph_[id].op == nullptr) return note(bounds_.gradients_[id], buffer_);
    trace_[id].gradient = moved(id, buffer_);
    const double scale = std::max(1.0, largestFinite(buffer_.value));
    NodeReference node = referenceOf(id);
    for (int k = 0; const ValueId operand : graph_.operandIds(id)) {
      if (reached[operand]) {
        const ExpectedTensor part =
            rewritten(node.gradient(k, conventionOf(id, node)), id, operand, scale);
        distrust(part, operand);
        trace_[id].operandGradients[k] = moved(operand, part);
      }
      ++k;
    }
  }

  PropagatedBounds& bounds_;
  const Graph& graph_;
  Trace trace_;
  std::vector<bool> isRounded_ = std::vector<bool>(graph_.size());  // It, or a value before it.
  int probe_;
  bool movesInputs_;
  Rng rng_;
  ExpectedTensor buffer_;
};

PropagatedBounds::PropagatedBounds(const Graph& graph, const Trace& start, Terms terms)
    : graph_(graph),
      start_(start),
      terms_(terms),
      results_(graph.size()),
      gradients_(graph.size()) {
  Walk(*this, kUnshaken).run();
}

void PropagatedBounds::probe(int count) {
  for (; probes_ < count; ++probes_) Walk(*this, probes_).run();
}

void PropagatedBounds::probeResult(ValueId id, int count) {
  const auto isInput = [&](ValueId operand) { return graph_[operand].op == nullptr; };
  // Nothing before it moves, so further probes would repeat these.
  if (std::ranges::all_of(graph_.operandIds(id), isInput))
    count = std::min(count, kProbesOfConvention * results_[id].conventions);
  for (forwardProbes_ = std::max(forwardProbes_, probes_); forwardProbes_ < count;
       ++forwardProbes_) {
    if (Walk walk(*this, forwardProbes_); !walk.movesInputs()) walk.runForward();
  }
}

ExpectedTensor PropagatedBounds::widened(const Envelope& envelope) {
  ExpectedTensor estimate = envelope.own;
  for (Index i = 0; i < estimate.size(); ++i) {
    const double spread = envelope.spread[i];
    estimate.uncertainties[i] |=
        envelope.inherited | (std::isinf(spread) ? uncertain::kIllConditioned : 0);
    // Probes see a sample of the ways in which errors can combine, so they get a margin.
    estimate.error[i] += 2 * finiteSize(spread);
    estimate.exact = estimate.exact && spread == 0;
    estimate.integral = false;
  }
  return estimate;
}

ExpectedTensor PropagatedBounds::gradient(ValueId id) const {
  Envelope envelope = gradients_[id];
  envelope.inherited = backwardUncertainties_;
  return widened(envelope);
}

}  // namespace opdrift
