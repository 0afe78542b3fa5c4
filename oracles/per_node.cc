#include "oracles/per_node.h"

#include "core/reference/reference.h"
#include "oracles/evidence.h"

namespace opdrift {
namespace {

// Autograd sums a gradient's parts with this operator.
constexpr std::string_view kAccumulator = "add";

class Judgement {
 public:
  Judgement(const Graph& graph, const Run& run, bool strict, ExpectedTensor& buffer,
            Values& errorToBoundRatios, Statistics& statistics)
      : graph_(graph),
        run_(run),
        trace_(run.trace),
        strict_(strict),
        buffer_(buffer),
        errorToBoundRatios_(errorToBoundRatios),
        statistics_(statistics),
        references_(graph.size()),
        followed_(graph.size(), -1) {}

  std::vector<Finding> findings() && {
    bool finished = !trace_.failure;
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].op == nullptr || graph_[id].isGeneric()) continue;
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
      if (reached[id] && !(finished && gradientsAreComplete_)) {
        if (graph_[id].op != nullptr) skip(id);
      } else if (reached[id]) {
        judgeGradients(id, reached);
      }
    }
    return std::move(findings_);
  }

 private:
  Precision precisionOf(ValueId id, TensorRole part) const {
    return part == TensorRole::totalGradient
               ? Precision(graph_[id].type.dtype, run_.backend.hasGpuNumerics(), strict_)
               : references_[id]->precision();
  }

  void skip(ValueId id) {
    const bool unsupported = trace_.failure &&
                             (trace_.failure->node == id || trace_.failure->node < 0) &&
                             trace_.failure->cause == Failure::Cause::unsupported;
    statistics_.of(graph_[id].op->name)
        .skip(unsupported ? strCat(kNotSupported) : "the run stopped early");
  }

  Finding blank(ValueId id, TensorRole part, int operand = 0) const {
    const bool isTotal = part == TensorRole::totalGradient;
    FindingKind kind = FindingKind::gradient;
    if (!isTotal && part != TensorRole::operandGradient)
      kind = graph_[id].op->isLoss() ? FindingKind::loss : FindingKind::output;
    return {kind,        std::string(isTotal ? kAccumulator : graph_[id].op->name),
            run_.name(), "",
            id,          part,
            operand};
  }

  // Null, with a finding, unless the backend made a tensor of this type.
  const HostTensor* typed(ValueId id, TensorRole part, int operand, const TensorType& type) {
    const HostTensor* actual = tensorOf(trace_, id, part, operand);
    if (actual != nullptr && actual->type == type) return actual;
    Finding& finding = findings_.emplace_back(blank(id, part, operand));
    finding.message = strCat("it is ", actual != nullptr ? toString(actual->type) : "missing",
                             ", and should be ", toString(type));
    ++statistics_.of(finding.op).comparisons;
    gradientsAreComplete_ = false;
    return nullptr;
  }

  // Compares under each convention that `admits`, until one agrees. Reports the nearest otherwise.
  template <class Expect, class Admits>
  void judge(ValueId id, TensorRole part, int operand, const HostTensor& actual, int conventions,
             Expect expect, Admits admits) {
    if (part != TensorRole::totalGradient && !graph_[id].op->hasReference)
      return statistics_.of(graph_[id].op->name).skip(strCat(kNoReference));
    std::optional<Comparison> nearest;
    WorstElement worst;
    for (int convention = 0; convention < conventions && (!nearest || nearest->differs());
         ++convention) {
      if (!admits(convention)) continue;
      statistics_.time.enter(Stage::reference);
      const ExpectedTensor& expected = expect(convention);
      statistics_.time.enter(Stage::judge);
      const Precision precision = precisionOf(id, part);
      const Comparison comparison = compare(expected, actual.values, precision);
      if (nearest && comparison.wrong >= nearest->wrong) continue;
      nearest = comparison;
      if (!comparison.differs() && part == TensorRole::result) followed_[id] = convention;
      if (!comparison.differs()) break;
      worst = worstOf(expected, actual, comparison, precision, run_.name());
      if (part == TensorRole::operandGradient && operand == 0)
        worst.evidence.equalInputElement =
            findEqualInputElement(graph_, trace_, id, expected, comparison.worst, precision);
    }
    // With no convention left, the forward result was wrong and has been reported.
    const std::string_view op =
        part == TensorRole::totalGradient ? kAccumulator : graph_[id].op->name;
    if (!nearest) return statistics_.of(op).skip("the result was wrong");
    statistics_.of(op).count(*nearest, run_.name());
    if (!nearest->differs())
      errorToBoundRatios_[id] = std::max(errorToBoundRatios_[id], nearest->distance);
    if (nearest->differs())
      findings_.emplace_back(blank(id, part, operand)).worst = std::move(worst);
  }

  static bool any(int /*convention*/) { return true; }

  void judgeResult(ValueId id) {
    const HostTensor* result = typed(id, TensorRole::result, 0, graph_[id].type);
    if (result == nullptr) return;
    NodeReference& node = references_[id].emplace(
        graph_, trace_, id,
        Precision(graph_[id].boundOp->dtype, run_.backend.hasGpuNumerics(), strict_), buffer_);
    judge(
        id, TensorRole::result, 0, *result, node.conventions(),
        [&](int convention) -> const ExpectedTensor& { return node.result(convention); }, any);
    for (int k = 0; k < std::ssize(graph_[id].op->laterResults); ++k) {
      const TensorType type = graph_.laterResultType(id, k);
      const auto expect = [&](int) -> const ExpectedTensor& {
        return node.laterResult(k, type.elements());
      };
      if (const HostTensor* later = typed(id, TensorRole::laterResult, k, type))
        judge(id, TensorRole::laterResult, k, *later, 1, expect, any);
    }
  }

  void judgeGradients(ValueId id, const std::vector<bool>& reached) {
    const Precision precision = precisionOf(id, TensorRole::totalGradient);
    const HostTensor* total = typed(id, TensorRole::totalGradient, 0, graph_[id].type);
    if (total == nullptr) return;
    const std::vector<Use>& uses = graph_[id].uses;
    const bool isSum = uses.size() + (trace_[id].cotangent ? 1 : 0) > 1;
    const auto isDirect = [&](Use use) {
      return graph_.callOptionsOf(use.node).via == CallVariant::backward;
    };
    if (isSum && std::ranges::any_of(uses, isDirect)) {
      statistics_.of(kAccumulator).skip("a part was computed apart");
    } else if (isSum) {
      const auto expect = [&](int /*convention*/) -> const ExpectedTensor& {
        expectTotalGradient(graph_, trace_, id, precision, buffer_);
        return buffer_;
      };
      judge(id, TensorRole::totalGradient, 0, *total, 1, expect, any);
    }
    if (graph_[id].op == nullptr) return;

    NodeReference& node = *references_[id];
    const int conventions = node.conventions();
    const auto forwardFollowed = [&](int convention) {
      return conventions == 1 || convention == followed_[id] ||
             !compare(node.result(convention), trace_[id].value->values, precision).differs();
    };
    const std::vector<ValueId>& operands = graph_.operandIds(id);
    for (int k = 0; k < std::ssize(operands); ++k) {
      if (!reached[operands[k]]) continue;
      if (const HostTensor* actual =
              typed(id, TensorRole::operandGradient, k, graph_[operands[k]].type)) {
        judge(
            id, TensorRole::operandGradient, k, *actual, conventions,
            [&](int convention) -> const ExpectedTensor& { return node.gradient(k, convention); },
            forwardFollowed);
      }
    }
  }

  const Graph& graph_;
  const Run& run_;
  const Trace& trace_;
  bool strict_;
  ExpectedTensor& buffer_;
  Values& errorToBoundRatios_;
  Statistics& statistics_;
  // Kept from forward to backward, with the work that they share.
  std::vector<std::optional<NodeReference>> references_;
  std::vector<int> followed_;  // The first convention that each result agreed with.
  std::vector<Finding> findings_;
  bool gradientsAreComplete_ = true;
};

}  // namespace

const HostTensor* tensorOf(const Trace& trace, ValueId node, TensorRole part, int operand) {
  const Trace::Entry& entry = trace[node];
  if (part == TensorRole::result) return entry.value.get();
  if (part == TensorRole::laterResult)
    return operand < std::ssize(entry.laterResults) ? entry.laterResults[operand].get() : nullptr;
  return (part == TensorRole::totalGradient ? entry.gradient : entry.operandGradients[operand])
      .get();
}

void PerNodeOracle::judge(const Trial& trial, std::vector<Finding>& findings) {
  const Graph& graph = trial.graph;
  errorToBoundRatios_.assign(graph.size(), 0);
  if (!trial.run().backend.exposesIntermediates) return;
  std::ranges::move(
      Judgement(graph, trial.run(), strict_, buffer_, errorToBoundRatios_, trial.statistics)
          .findings(),
      std::back_inserter(findings));
}

}  // namespace opdrift
