#include "oracles/graph_outputs.h"

#include "core/ir/edit.h"
#include "core/ir/print.h"
#include "oracles/evidence.h"

namespace opdrift {
namespace {

// Probes only widen a bound, so they are made only while a result lies outside it.
constexpr std::array kProbes{4, 32, 256};
constexpr std::size_t kMostRecent = 48;
constexpr Index kMostRecentElements = 1 << 20;

struct End {
  ValueId id;
  bool isGradient;
};

class Judgement {
 public:
  Judgement(const Graph& graph, const Run& run, PropagatedBounds& bounds, Statistics& statistics)
      : graph_(graph), run_(run), statistics_(statistics), bounds_(bounds) {}

  std::optional<Finding> judge(const Trace& stage) {
    const std::vector<bool> reached = graph_.reachedByBackward();
    const bool hasGradients = stage.stage.hasGradients;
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

  void probe(End end, int count) {
    end.isGradient ? bounds_.probe(count) : bounds_.probeResult(end.id, count);
  }

  Comparison comparisonOf(const HostTensor& actual, End end) const {
    return compare(expected(end), actual.values, bounds_.precisionOf(end.id));
  }

  const Trace* stageOf(RunStage::Role role) const {
    const auto found = std::ranges::find(run_.trace.stages, role,
                                         [](const Trace& each) { return each.stage.role; });
    return found != run_.trace.stages.end() ? &*found : nullptr;
  }

  bool isWrong(const HostTensor* actual, End end) const {
    return actual == nullptr || actual->type != graph_[end.id].type ||
           comparisonOf(*actual, end).differs();
  }

  // A witness has faults of its own, so it counts only if it is wrong in the same way.
  bool isWrongAlike(const HostTensor* own, const HostTensor* witness, End end) const {
    if (own == nullptr || witness == nullptr || own->type != witness->type ||
        !isWrong(witness, end))
      return false;
    if (own->type != graph_[end.id].type) return true;
    const Index worst = comparisonOf(*own, end).worst;
    const double value = own->values[worst];
    return sameValue(value, witness->values[worst]) ||
           std::abs(value - witness->values[worst]) <
               std::abs(value - expected(end).value[worst]) / 2;
  }

  Finding blank(const Trace& stage, End end) const {
    const Use use = end.isGradient ? graph_.firstUseWithGradient(end.id) : Use{end.id, 0};
    const OpDef& op = *graph_[use.node].op;
    const FindingKind ofResult = op.isLoss() ? FindingKind::loss : FindingKind::output;
    return {end.isGradient ? FindingKind::gradient : ofResult,
            std::string(op.name),
            run_.name(),
            stage.stage.name,
            use.node,
            end.isGradient ? TensorRole::operandGradient : TensorRole::result,
            use.operand};
  }

  std::optional<Finding> judge(const Trace& stage, End end) {
    Finding finding = blank(stage, end);
    OperatorStatistics& counts = statistics_.of(finding.op);
    const HostTensor* actual = tensorAt(stage, end);
    const TensorType& type = graph_[end.id].type;
    if (stage.stage.ranNothing || !graph_.hasReference()) {
      counts.skip(stage.stage.ranNothing ? "the command gave no outputs" : strCat(kNoReference));
      return std::nullopt;
    }
    // A compiler may leave out a gradient that is zero.
    const HostTensor zeros{type, Values(actual == nullptr ? type.elements() : 0)};
    if (actual == nullptr && end.isGradient) actual = &zeros;
    const bool isTyped = actual != nullptr && actual->type == type;
    Comparison comparison;
    if (isTyped) {
      comparison = comparisonOf(*actual, end);
      for (const int probes : kProbes) {
        if (!comparison.differs()) break;
        probe(end, probes);
        comparison = comparisonOf(*actual, end);
      }
      if (!comparison.differs()) {
        counts.count(comparison, run_.name());
        return std::nullopt;
      }
    }
    probe(end, kProbes[0]);
    // That is for the backends cpu and torch to report, which can name the node.
    if (const Trace* eager = stageOf(RunStage::Role::eager);
        eager != nullptr && isWrong(tensorAt(*eager, end), end)) {
      counts.skip("eager mode is wrong too");
      return std::nullopt;
    }
    ++counts.comparisons;
    // If ONNX's own evaluator is wrong as well, so is the model.
    const Trace* witness = stageOf(RunStage::Role::witness);
    if (witness != nullptr && isWrongAlike(actual, tensorAt(*witness, end), end))
      finding.detail = witness->stage.name;
    if (isTyped && actual != &zeros) {
      finding.worst =
          worstOf(expected(end), *actual, comparison, bounds_.precisionOf(end.id), run_.name());
    } else {
      finding.message = strCat(
          "it is ", actual != nullptr && actual != &zeros ? toString(actual->type) : "missing",
          ", and should be ", toString(type));
    }
    return finding;
  }

  const Graph& graph_;
  const Run& run_;
  Statistics& statistics_;
  PropagatedBounds& bounds_;
};

void skipGradients(const Graph& graph, Statistics& statistics) {
  const std::vector<bool> reached = graph.reachedByBackward();
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == nullptr && reached[id])
      statistics.of(graph[graph.firstUseWithGradient(id).node].op->name)
          .skip("the backend has no backward pass");
  }
}

}  // namespace

PropagatedBounds& GraphOutputsOracle::boundsFor(const Trial& trial) {
  const BackendInfo& backend = trial.run().backend;
  const PropagatedBounds::Terms terms{backend.hasGpuNumerics(), strict_, backend.followsTorch()};
  std::string key = strCat(terms.cuda, terms.definesNonFinite, print(trial.graph.program()));
  if (const auto found = std::ranges::find(recent_, key, &Reference::key); found != recent_.end())
    return found->bounds;
  Index elements = 0;
  for (const Reference& each : recent_) elements += each.graph.elements();
  for (; recent_.size() >= kMostRecent || elements > kMostRecentElements; recent_.pop_front())
    elements -= recent_.front().graph.elements();
  return recent_.emplace_back(std::move(key), trial, terms).bounds;
}

void GraphOutputsOracle::judge(const Trial& trial, std::vector<Finding>& findings) {
  const Graph& graph = trial.graph;
  const Run& run = trial.run();
  Statistics& statistics = trial.statistics;
  if (run.backend.exposesIntermediates ||
      (hasGenericCall(graph.program()) && run.trace.stages.empty()))
    return;
  std::optional<Judgement> judgement;
  for (const Trace& stage : run.trace.stages) {
    if (stage.stage.role != RunStage::Role::judged) continue;
    if (!judgement) judgement.emplace(graph, run, boundsFor(trial), statistics);
    if (std::optional<Finding> finding = judgement->judge(stage))
      return findings.push_back(std::move(*finding));
  }
  const std::optional<Failure>& failure = run.trace.failure;
  if (!failure && !run.backend.computesGradients) skipGradients(graph, statistics);
  for (ValueId id = 0; failure && id < graph.size(); ++id) {
    if (graph.isEnd(id))
      statistics.of(graph[id].op->name)
          .skip(failure->cause == Failure::Cause::unsupported ? "not supported"
                                                              : "the run stopped early");
  }
}

}  // namespace opdrift
