#include "oracles/fixed_tolerance.h"

#include <algorithm>

#include "core/reference/reference.h"
#include "oracles/chebyshev.h"

namespace opdrift {
namespace {

const HostTensor* endOf(const Run& run, FindingKind kind, ValueId id) {
  return (kind == FindingKind::gradient ? run.trace[id].gradient : run.trace[id].value).get();
}

class WholeRuns {
 public:
  WholeRuns(const Graph& graph, Runs runs, const Trace& start);

  EndToEnd distances() const;
  std::optional<Finding> judge(double tolerance) const;

 private:
  struct Gap {
    FindingKind kind;
    ValueId id;
    double distance;
    Index worst;
  };

  const Graph& graph_;
  Runs runs_;
  Run reference_;
  std::vector<Gap> gaps_;
};

WholeRuns::WholeRuns(const Graph& graph, Runs runs, const Trace& start)
    : graph_(graph), runs_(runs), reference_{{"the reference"}, runReference(graph, start)} {
  // Each device draws its own random numbers, and the reference none.
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != nullptr && graph[id].boundOp->seed()) return;
  }
  const Run& other = runs.size() > 1 ? runs.front() : reference_;
  const auto measure = [&](FindingKind kind, ValueId id) {
    const HostTensor* a = endOf(runs.back(), kind, id);
    const HostTensor* b = endOf(other, kind, id);
    if (a == nullptr || b == nullptr || a->type != graph[id].type || b->type != a->type) return;
    const PlainDistance plain = plainDistance(a->values, b->values);
    gaps_.push_back({kind, id, plain.distance, plain.worst});
  };
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == nullptr || graph[id].isInvalid || !graph[id].uses.empty()) continue;
    measure(graph[id].op->isLoss() ? FindingKind::loss : FindingKind::output, id);
  }
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == nullptr) measure(FindingKind::gradient, id);
  }
}

EndToEnd WholeRuns::distances() const {
  const auto largest = [&](FindingKind kind) {
    std::optional<double> distance;
    for (const Gap& gap : gaps_) {
      if (gap.kind == kind) distance = std::max(distance.value_or(0), gap.distance);
    }
    return distance;
  };
  return {
      strCat(runs_.front().name(), " and ", (runs_.size() > 1 ? runs_.back() : reference_).name()),
      largest(FindingKind::output), largest(FindingKind::loss), largest(FindingKind::gradient)};
}

std::optional<Finding> WholeRuns::judge(double tolerance) const {
  const auto gap =
      std::ranges::find_if(gaps_, [&](const Gap& g) { return g.distance > tolerance; });
  if (gap == gaps_.end()) return std::nullopt;
  const auto valueIn = [&](const Run& run) {
    return endOf(run, gap->kind, gap->id)->values[gap->worst];
  };
  const TensorType& type = graph_[gap->id].type;
  WorstElement worst{coordinatesOf(gap->worst, type.shape),
                     {},
                     valueIn(reference_),
                     tolerance,
                     gap->distance / tolerance,
                     0,
                     type.elements()};
  // The side further from the reference takes the blame.
  const auto errorOf = [&](const Run& run) {
    return plainDistance({valueIn(run)}, {worst.reference}).distance;
  };
  const Run& wrong = errorOf(runs_.front()) > errorOf(runs_.back()) ? runs_.front() : runs_.back();
  worst.values.emplace_back(runs_.front().name(), valueIn(runs_.front()));
  if (runs_.size() > 1) worst.values.emplace_back(runs_.back().name(), valueIn(runs_.back()));

  worst.evidence = {type.shape,
                    {{gap->worst, valueIn(wrong), worst.reference, tolerance, worst.distance}},
                    {{worst.distance}}};

  const bool isGradient = gap->kind == FindingKind::gradient;
  const ValueId blamed = isGradient ? graph_[gap->id].uses.front().node : gap->id;
  return Finding{.kind = gap->kind,
                 .op = std::string(graph_[blamed].op->name),
                 .backend = wrong.name(),
                 .detail = std::string(kToleranceDetail),
                 .node = gap->id,
                 .part = isGradient ? TensorRole::totalGradient : TensorRole::result,
                 .message = strCat("the end-to-end distance is ", gap->distance,
                                   ", over --tolerance=", tolerance,
                                   ". No single node is out of its bound, so this may be rounding"),
                 .worst = std::move(worst)};
}

}  // namespace

EndToEnd endToEndDistances(const Graph& graph, Runs runs, const Trace& start) {
  if (runs.size() == 1 && !graph.hasReference()) return {};
  return WholeRuns(graph, runs, start).distances();
}

void FixedToleranceOracle::judge(const Trial& trial, std::vector<Finding>& findings) {
  if (!findings.empty() || !trial.graph.hasReference()) return;
  if (std::optional<Finding> finding =
          WholeRuns(trial.graph, trial.runs, trial.start).judge(tolerance_))
    findings.push_back(std::move(*finding));
}

}  // namespace opdrift
