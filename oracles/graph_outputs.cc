#include "oracles/graph_outputs.h"

#include "core/emit/script.h"
#include "core/reference/propagated.h"
#include "oracles/evidence.h"

namespace opdrift {
namespace {

// More probes only widen a bound, so a few are enough to agree. An alarm waits for many.
constexpr int kFewProbes = 4;
constexpr int kManyProbes = 256;

struct End {
  ValueId id;
  bool isGradient;
};

class Judgement {
 public:
  Judgement(const Graph& graph, const Run& run, const Trace& start, bool strict,
            Statistics& statistics)
      : graph_(graph),
        run_(run),
        statistics_(statistics),
        bounds_(graph, start, {run.cuda, strict, run.target->followsTorch()}) {
    bounds_.probe(kFewProbes);
  }

  std::optional<Finding> judge(const Trace& stage) {
    const std::vector<bool> reached = graph_.reachedByBackward();
    const bool hasGradients = !run_.target->isOnnx() && stage.stage != "no_grad";
    for (const bool isGradient : {false, true}) {
      for (ValueId id = 0; id < graph_.size(); ++id) {
        if (isGradient ? !hasGradients || graph_[id].op != nullptr || !reached[id]
                       : !graph_.isEnd(id))
          continue;
        if (std::optional<Finding> finding = judge(stage, {id, isGradient})) return finding;
      }
    }
    return std::nullopt;
  }

 private:
  static const HostTensor* tensorAt(const Trace& trace, End end) {
    return (end.isGradient ? trace[end.id].gradient : trace[end.id].value).get();
  }

  ExpectedTensor expected(End end) const {
    return end.isGradient ? bounds_.gradient(end.id) : bounds_.result(end.id);
  }

  Comparison comparisonOf(const HostTensor& actual, End end) const {
    return compare(expected(end), actual.values, bounds_.precisionOf(end.id));
  }

  // Nothing if that stage did not run.
  std::optional<bool> isWrongIn(std::string_view name, End end) const {
    const auto stage = std::ranges::find(run_.trace.stages, name, &Trace::stage);
    if (stage == run_.trace.stages.end()) return std::nullopt;
    const HostTensor* actual = tensorAt(*stage, end);
    return actual == nullptr || actual->type != graph_[end.id].type ||
           comparisonOf(*actual, end).differs();
  }

  Finding blank(const Trace& stage, End end) const {
    const Use use = end.isGradient ? graph_.firstUseWithGradient(end.id) : Use{end.id, 0};
    const OpDef& op = *graph_[use.node].op;
    const FindingKind ofResult = op.isLoss() ? FindingKind::loss : FindingKind::output;
    return {end.isGradient ? FindingKind::gradient : ofResult,
            std::string(op.name),
            run_.backend,
            stage.stage,
            use.node,
            end.isGradient ? TensorRole::operandGradient : TensorRole::result,
            use.operand};
  }

  std::optional<Finding> judge(const Trace& stage, End end) {
    Finding finding = blank(stage, end);
    OperatorStatistics& counts = statistics_.of(finding.op);
    const HostTensor* actual = tensorAt(stage, end);
    const TensorType& type = graph_[end.id].type;
    if (actual == nullptr && run_.target->framework == Framework::command) {
      counts.skip("the command gave no outputs");
      return std::nullopt;
    }
    // A compiler may leave out a gradient that is zero.
    const HostTensor zeros{type, Values(actual == nullptr ? type.elements() : 0)};
    if (actual == nullptr && end.isGradient) actual = &zeros;
    const bool isTyped = actual != nullptr && actual->type == type;
    Comparison comparison;
    if (isTyped) {
      if (comparisonOf(*actual, end).differs()) bounds_.probe(kManyProbes);
      comparison = comparisonOf(*actual, end);
      if (!comparison.differs()) {
        counts.count(comparison, run_.backend);
        return std::nullopt;
      }
    }
    // That is for the backends cpu and torch to report, which can name the node.
    if (isWrongIn(kEagerStage, end) == true) {
      counts.skip("eager mode is wrong too");
      return std::nullopt;
    }
    ++counts.comparisons;
    // If ONNX's own evaluator is wrong as well, so is the model.
    if (isWrongIn(kEvaluatorStage, end) == true) finding.detail = kExporterStage;
    if (isTyped) {
      finding.worst =
          worstOf(expected(end), *actual, comparison, bounds_.precisionOf(end.id), run_.backend);
    } else {
      finding.message = strCat("it is ", actual != nullptr ? toString(actual->type) : "missing",
                               ", and should be ", toString(type));
    }
    return finding;
  }

  const Graph& graph_;
  const Run& run_;
  Statistics& statistics_;
  PropagatedBounds bounds_;
};

}  // namespace

std::optional<Finding> judgeGraphOutputs(const Graph& graph, const Run& run, const Trace& start,
                                         bool strict, Statistics& statistics) {
  std::optional<Judgement> judgement;
  for (const Trace& stage : run.trace.stages) {
    if (stage.stage == kEagerStage || stage.stage == kEvaluatorStage) continue;
    if (!judgement) judgement.emplace(graph, run, start, strict, statistics);
    if (std::optional<Finding> finding = judgement->judge(stage)) return finding;
  }
  const std::optional<Failure>& failure = run.trace.failure;
  for (ValueId id = 0; failure && id < graph.size(); ++id) {
    if (graph.isEnd(id))
      statistics.of(graph[id].op->name)
          .skip(failure->cause == Failure::Cause::unsupported ? "not supported"
                                                              : "the run stopped early");
  }
  return std::nullopt;
}

}  // namespace opdrift
