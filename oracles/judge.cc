#include "oracles/judge.h"

#include <algorithm>

#include "oracles/crash.h"
#include "oracles/fixed_tolerance.h"
#include "oracles/generic/consistency.h"
#include "oracles/generic/derivatives.h"
#include "oracles/graph_outputs.h"

namespace opdrift {
namespace {

bool isWrongIn(const Run& run, const Finding& about, const std::vector<Finding>& findings) {
  return std::ranges::any_of(findings, [&](const Finding& other) {
    return other.node == about.node && other.part == about.part && other.operand == about.operand &&
           other.backend == run.name();
  });
}

void addRightBackends(Finding& finding, Runs runs, const std::vector<Finding>& findings) {
  for (const Run& run : runs) {
    const bool gotThere = finding.endsRun() ? !run.trace.failure
                                            : tensorOf(run.trace, finding.node, finding.part,
                                                       finding.operand) != nullptr;
    // To accept an invalid call without a stray access is no finding, and not right either.
    if (gotThere && !isWrongIn(run, finding, findings) && !run.trace[finding.node].accepted)
      finding.right.push_back(run.name());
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

void noteSupport(const Graph& graph, const Run& run, Statistics& statistics) {
  const std::optional<Failure>& failure = run.trace.failure;
  const bool lacks =
      failure && failure->cause == Failure::Cause::unsupported && !failure->wasWithheld;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == nullptr || graph[id].isGeneric()) continue;
    Support& support = statistics.of(graph[id].op->name).support[run.name()];
    const unsigned bit = 1U << static_cast<unsigned>(graph[id].boundOp->dtype);
    if (run.trace[id].value) support.ran |= bit;
    // A failure that names no node, as in a transfer or a backward pass, is that of a lone one.
    if (!lacks || (failure->node != id && graph.nodeCount() > 1)) continue;
    if (failure->phase == Phase::backward) support.lackedBackward |= bit;
    if (!run.trace[id].value) support.lacked |= bit;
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
    if (run.backend.isDeviceInPython()) noteSupport(graph, run, statistics);
    for (Finding& finding : own) {
      statistics.of(finding.op).noteComparedOn(run.name());
      findings.push_back(std::move(finding));
    }
  }
  for (Finding& finding : findings) {
    // A trace does not say whether a generic call ran.
    if (finding.node >= 0 && !graph[finding.node].isGeneric())
      addRightBackends(finding, runs, findings);
  }

  countProgram(graph, runs.front().trace, statistics);
  consult(ofAllRuns_, {graph, start, runs, statistics}, findings);
  return findings;
}

void Judge::addEndToEnd(const Graph& graph, Runs runs, std::vector<Finding>& findings) {
  const EndToEnd distances = endToEndDistances(graph, runs, startingTrace(graph.program()));
  for (Finding& finding : findings) finding.endToEnd = distances;
}

}  // namespace opdrift
