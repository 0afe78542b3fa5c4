#include "oracles/drift.h"

#include "core/reference/reference.h"
#include "oracles/evidence.h"

namespace opdrift {
namespace {

// Autograd sums a gradient's parts with this operator.
constexpr std::string_view kAccumulator = "add";

class Judgement {
 public:
  Judgement(const Graph& graph, const Run& run, bool strict, Estimate& buffer, Values& shares,
            Statistics& statistics)
      : graph_(graph),
        run_(run),
        trace_(run.trace),
        strict_(strict),
        buffer_(buffer),
        shares_(shares),
        statistics_(statistics),
        references_(graph.size()) {}

  std::vector<Finding> findings() && {
    bool finished = !trace_.failure;
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].op == nullptr) continue;
      if (graph_[id].isInvalid && !trace_.failure) {
        // A clean error is right. What a call that went through should give, nobody has said.
        OperatorStatistics& counts = statistics_.of(graph_[id].op->name);
        if (trace_[id].accepted) counts.skip("invalid arguments were accepted");
        if (!trace_[id].accepted) ++counts.comparisons;
      } else if (!trace_[id].value) {
        skip(id);
      } else {
        judgeResult(id);
        finished = finished && trace_[id].value->type == graph_[id].type;
      }
    }
    const std::vector<bool> reached = graph_.reachedByBackward();
    // Once a gradient is missing or misshapen, those upstream of it mean nothing.
    for (ValueId id = graph_.size() - 1; id >= 0; --id) {
      if (reached[id] && !(finished && gradientsAreWhole_)) {
        if (graph_[id].op != nullptr) skip(id);
      } else if (reached[id]) {
        judgeGradients(id, reached);
      }
    }
    return std::move(findings_);
  }

 private:
  Precision precisionOf(ValueId id, Part part) const {
    return part == Part::totalGradient ? Precision(graph_[id].type.dtype, run_.cuda, strict_)
                                       : references_[id]->precision();
  }

  void skip(ValueId id) {
    const bool unsupported = trace_.failure &&
                             (trace_.failure->node == id || trace_.failure->node < 0) &&
                             trace_.failure->cause == Failure::Cause::unsupported;
    statistics_.of(graph_[id].op->name)
        .skip(unsupported ? cat(kNotSupported) : "the run stopped early");
  }

  Finding blank(ValueId id, Part part, int operand = 0) const {
    const bool isTotal = part == Part::totalGradient;
    Kind kind = Kind::gradient;
    if (!isTotal && part != Part::operandGradient)
      kind = graph_[id].op->isLoss() ? Kind::loss : Kind::output;
    return {kind,         std::string(isTotal ? kAccumulator : graph_[id].op->name),
            run_.backend, "",
            id,           part,
            operand};
  }

  // Null, with a finding, unless the backend made a tensor of this type.
  const HostTensor* typed(ValueId id, Part part, int operand, const TensorType& type) {
    const HostTensor* actual = tensorOf(trace_, id, part, operand);
    if (actual != nullptr && actual->type == type) return actual;
    Finding& finding = findings_.emplace_back(blank(id, part, operand));
    finding.message = cat("it is ", actual != nullptr ? toString(actual->type) : "missing",
                          ", and should be ", toString(type));
    ++statistics_.of(finding.op).comparisons;
    gradientsAreWhole_ = false;
    return nullptr;
  }

  // Compares under each reading that `admits`, until one agrees. Reports the nearest otherwise.
  template <class Expect, class Admits>
  void judge(ValueId id, Part part, int operand, const HostTensor& actual, int readings,
             Expect expect, Admits admits) {
    std::optional<Comparison> nearest;
    WorstElement worst;
    for (int reading = 0; reading < readings && (!nearest || nearest->differs()); ++reading) {
      if (!admits(reading)) continue;
      statistics_.time.enter(Stage::reference);
      const Estimate& expected = expect(reading);
      statistics_.time.enter(Stage::judge);
      const Precision precision = precisionOf(id, part);
      const Comparison comparison = compare(expected, actual.values, precision);
      if (nearest && comparison.wrong >= nearest->wrong) continue;
      nearest = comparison;
      if (!comparison.differs()) break;
      worst = worstOf(expected, actual, comparison, precision, run_.backend);
      if (part == Part::operandGradient && operand == 0)
        worst.evidence.twin = findTwin(graph_, trace_, id, expected, comparison.worst, precision);
    }
    // With no reading left, the forward result was wrong and has been reported.
    const std::string_view op = part == Part::totalGradient ? kAccumulator : graph_[id].op->name;
    if (!nearest) return statistics_.of(op).skip("the result was wrong");
    statistics_.of(op).count(*nearest, run_.backend);
    if (!nearest->differs()) shares_[id] = std::max(shares_[id], nearest->distance);
    if (nearest->differs())
      findings_.emplace_back(blank(id, part, operand)).worst = std::move(worst);
  }

  static bool any(int /*reading*/) { return true; }

  void judgeResult(ValueId id) {
    const HostTensor* result = typed(id, Part::result, 0, graph_[id].type);
    if (result == nullptr) return;
    NodeReference& node = references_[id].emplace(
        graph_, trace_, id, Precision(graph_[id].operation->dtype, run_.cuda, strict_), buffer_);
    judge(
        id, Part::result, 0, *result, node.readings(),
        [&](int reading) -> const Estimate& { return node.result(reading); }, any);
    if (!graph_[id].op->returnsIndices) return;
    if (const HostTensor* indices =
            typed(id, Part::indices, 0, {graph_[id].op->indices, result->type.shape})) {
      judge(
          id, Part::indices, 0, *indices, 1, [&](int) -> const Estimate& { return node.indices(); },
          any);
    }
  }

  void judgeGradients(ValueId id, const std::vector<bool>& reached) {
    const Precision precision = precisionOf(id, Part::totalGradient);
    const HostTensor* total = typed(id, Part::totalGradient, 0, graph_[id].type);
    if (total == nullptr) return;
    const std::vector<Use>& uses = graph_[id].uses;
    const bool isSum = uses.size() + (trace_[id].cotangent ? 1 : 0) > 1;
    const auto isDirect = [&](Use use) { return graph_.wayOf(use.node).via == Via::backward; };
    if (isSum && std::ranges::any_of(uses, isDirect)) {
      statistics_.of(kAccumulator).skip("a part was computed apart");
    } else if (isSum) {
      const auto expect = [&](int /*reading*/) -> const Estimate& {
        expectTotalGradient(graph_, trace_, id, precision, buffer_);
        return buffer_;
      };
      judge(id, Part::totalGradient, 0, *total, 1, expect, any);
    }
    if (graph_[id].op == nullptr) return;

    NodeReference& node = *references_[id];
    const int readings = node.readings();
    const auto forwardFollowed = [&](int reading) {
      return readings == 1 ||
             !compare(node.result(reading), trace_[id].value->values, precision).differs();
    };
    const std::vector<ValueId>& operands = graph_.operandIds(id);
    for (int k = 0; k < std::ssize(operands); ++k) {
      if (!reached[operands[k]]) continue;
      if (const HostTensor* actual =
              typed(id, Part::operandGradient, k, graph_[operands[k]].type)) {
        judge(
            id, Part::operandGradient, k, *actual, readings,
            [&](int reading) -> const Estimate& { return node.gradient(k, reading); },
            forwardFollowed);
      }
    }
  }

  const Graph& graph_;
  const Run& run_;
  const Trace& trace_;
  bool strict_;
  Estimate& buffer_;
  Values& shares_;
  Statistics& statistics_;
  // Kept from forward to backward, with the work that they share.
  std::vector<std::optional<NodeReference>> references_;
  std::vector<Finding> findings_;
  bool gradientsAreWhole_ = true;
};

}  // namespace

const HostTensor* tensorOf(const Trace& trace, ValueId node, Part part, int operand) {
  const Trace::Entry& entry = trace[node];
  if (part == Part::result) return entry.value.get();
  if (part == Part::indices) return entry.indices.get();
  return (part == Part::totalGradient ? entry.gradient : entry.operandGradients[operand]).get();
}

std::vector<Finding> DriftOracle::judge(const Graph& graph, const Run& run,
                                        Statistics& statistics) {
  shares_.assign(graph.size(), 0);
  return Judgement(graph, run, strict_, buffer_, shares_, statistics).findings();
}

}  // namespace opdrift
