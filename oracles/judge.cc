#include "oracles/judge.h"

#include <algorithm>

#include "oracles/crash.h"
#include "oracles/fixed_tolerance.h"
#include "oracles/generic/consistency.h"
#include "oracles/generic/derivatives.h"
#include "oracles/graph_outputs.h"

namespace opdrift {
namespace {

// Two backends may be wrong about one tensor in different ways.
bool isSameFault(const Finding& a, const Finding& b, const Trace& traceOfB) {
  if (a.kind != b.kind || a.node != b.node || a.part != b.part || a.operand != b.operand ||
      a.detail != b.detail || a.known != b.known || a.worst.has_value() != b.worst.has_value())
    return false;
  const HostTensor* tensor = a.worst ? tensorOf(traceOfB, b.node, b.part, b.operand) : nullptr;
  if (tensor == nullptr) return true;
  const double value = tensor->values[flatIndex(a.worst->position, tensor->type.shape)];
  return sameValue(value, a.actual()) || std::abs(value - a.actual()) <= 2 * a.worst->bound;
}

bool isWrongIn(const Run& run, const Finding& about, const std::vector<Finding>& findings) {
  return std::ranges::any_of(findings, [&](const Finding& other) {
    return other.node == about.node && other.part == about.part && other.operand == about.operand &&
           (other.backend == run.name() || std::ranges::count(other.alsoWrong, run.name()) > 0);
  });
}

void addEmulation(Finding& finding, Runs runs) {
  const auto emulated =
      std::ranges::find_if(runs, [](const Run& each) { return each.trace.emulation.has_value(); });
  if (emulated == runs.end()) return;
  const Run& run = *emulated;
  if (!finding.emulation) finding.emulation.emplace();
  finding.emulation->multiprocessors = run.trace.emulation->multiprocessors;
  if (finding.backend == run.name() || std::ranges::count(finding.alsoWrong, run.name()) > 0)
    finding.kernels = kernelsOf(finding, *run.trace.emulation);
}

// Says what the other backends made of the same tensor.
void addOtherSides(Finding& finding, Runs runs, const std::vector<Finding>& findings) {
  const auto tensorIn = [&](const Run& run) {
    return tensorOf(run.trace, finding.node, finding.part, finding.operand);
  };
  if (finding.node < 0) return;
  const HostTensor* own = tensorIn(*std::ranges::find(runs, finding.backend, &Run::name));
  for (const Run& run : runs) {
    if (run.name() == finding.backend) continue;
    const HostTensor* tensor = tensorIn(run);
    const bool refusedOnly = finding.endsRun();
    if (refusedOnly ? run.trace.failure.has_value() : tensor == nullptr) continue;
    // To accept an invalid call without a stray access is no finding, and not right either.
    if (!isWrongIn(run, finding, findings) && !run.trace[finding.node].accepted)
      finding.right.push_back(run.name());
    if (finding.worst && own != nullptr && tensor->type == own->type) {
      const Index flat = flatIndex(finding.worst->position, own->type.shape);
      finding.worst->values.emplace_back(run.name(), tensor->values[flat]);
    }
  }
}

void countProgram(const Graph& graph, const Trace& trace, Statistics& statistics) {
  ++statistics.programs;
  std::vector<const OpDef*> seen;
  for (ValueId id = 0; id < graph.size(); ++id) {
    const OpDef* op = graph[id].op;
    if (op == nullptr) continue;
    OperatorStatistics& counts = statistics.of(op->name);
    if (std::ranges::count(seen, op) == 0) ++counts.programs;
    seen.push_back(op);
    counts.dtypes |= 1U << static_cast<unsigned>(graph[graph.operandIds(id)[0]].type.dtype);
    for (const ValueId operand : graph.operandIds(id)) {
      counts.layouts |= 1U << static_cast<unsigned>(trace[operand].layout);
    }
  }
}

void consult(const std::vector<std::unique_ptr<Oracle>>& oracles, const Trial& trial,
             std::vector<Finding>& findings) {
  for (const auto& oracle : oracles) oracle->judge(trial, findings);
}

}  // namespace

Judge::Judge(Rules rules) : rules_(std::move(rules)) {
  auto perNode = std::make_unique<PerNodeOracle>(rules_.strict);
  perNode_ = perNode.get();
  ofEachRun_.push_back(std::move(perNode));
  ofEachRun_.push_back(std::make_unique<GraphOutputsOracle>(rules_.strict));
  ofEachRun_.push_back(std::make_unique<ConsistencyOracle>(rules_.strict));
  ofEachRun_.push_back(std::make_unique<DerivativeOracle>());
  ofEachRun_.push_back(std::make_unique<CrashOracle>());
  ofEachRun_.push_back(std::make_unique<HazardOracle>());
  if (rules_.tolerance)
    ofAllRuns_.push_back(std::make_unique<FixedToleranceOracle>(*rules_.tolerance));
}

std::vector<Finding> Judge::findingsAlone(const Graph& graph, const Run& run, const Trace& start,
                                          Statistics& statistics) {
  std::vector<Finding> findings;
  consult(ofEachRun_, {graph, start, {&run, 1}, statistics}, findings);
  return findings;
}

std::vector<Finding> Judge::findings(const Graph& graph, Runs runs, const Trace& start,
                                     Statistics& statistics, const Runner& runner) {
  std::vector<Finding> findings;
  for (const Run& run : runs) {
    if (runner.await) runner.await(&run - runs.data());
    statistics.time.enter(Stage::judge);
    std::vector<Finding> own;
    consult(ofEachRun_, {graph, start, {&run, 1}, statistics, runner.rerun, runner.observe}, own);
    for (Finding& finding : own) {
      statistics.of(finding.op).noteComparedOn(run.name());
      std::function<bool()> isRightIfContiguous;
      if (runner.isRightIfContiguous && run.backend.exposesIntermediates && !finding.endsRun())
        isRightIfContiguous = [&] { return runner.isRightIfContiguous(run, finding); };
      rules_.known.match(
          finding, graph,
          !run.backend.exposesIntermediates && graph.nodeCount() > 1 ? nullptr : &run.trace,
          isRightIfContiguous);
      const auto same = std::ranges::find_if(findings, [&](const Finding& earlier) {
        return isSameFault(earlier, finding, run.trace);
      });
      if (same != findings.end()) {
        same->alsoWrong.push_back(run.name());
        continue;
      }
      if (!finding.known.empty()) {
        ++statistics.known[finding.known];
        ++statistics.of(finding.op).known;
      }
      findings.push_back(std::move(finding));
    }
  }
  for (Finding& finding : findings) addOtherSides(finding, runs, findings);
  putNewFirst(findings);

  countProgram(graph, runs.front().trace, statistics);
  consult(ofAllRuns_, {graph, start, runs, statistics}, findings);
  for (Finding& finding : findings) addEmulation(finding, runs);
  return findings;
}

void Judge::addEndToEnd(const Graph& graph, Runs runs, std::vector<Finding>& findings) {
  const EndToEnd distances = endToEndDistances(graph, runs, startingTrace(graph.program()));
  for (Finding& finding : findings) finding.endToEnd = distances;
}

}  // namespace opdrift
