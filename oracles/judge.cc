#include "oracles/judge.h"

#include <algorithm>

#include "oracles/crash.h"
#include "oracles/end_to_end.h"
#include "oracles/ends.h"

namespace opdrift {
namespace {

bool isSameFault(const Finding& a, const Finding& b) {
  return a.kind == b.kind && a.node == b.node && a.part == b.part && a.operand == b.operand &&
         a.detail == b.detail;
}

// Says what the other backends made of the same tensor.
void addOtherSides(Finding& finding, Runs runs) {
  const auto tensorIn = [&](const Run& run) {
    return tensorOf(run.trace, finding.node, finding.part, finding.operand);
  };
  if (finding.node < 0) return;
  const HostTensor* own = tensorIn(*std::ranges::find(runs, finding.backend, &Run::backend));
  for (const Run& run : runs) {
    if (run.backend == finding.backend) continue;
    const HostTensor* tensor = tensorIn(run);
    const bool refusedOnly = finding.endsRun();
    if (refusedOnly ? run.trace.failure.has_value() : tensor == nullptr) continue;
    if (std::ranges::count(finding.alsoWrong, run.backend) == 0)
      finding.right.push_back(run.backend);
    if (finding.worst && own != nullptr && tensor->type == own->type) {
      const Index flat = flatIndex(finding.worst->position, own->type.shape);
      finding.worst->values.emplace_back(run.backend, tensor->values[flat]);
    }
  }
}

void countProgram(const Graph& graph, const Trace& trace, Statistics& statistics) {
  ++statistics.programs;
  std::vector<const Operator*> seen;
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Operator* op = graph[id].op;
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

}  // namespace

std::vector<Finding> Judge::findings(const Graph& graph, Runs runs, const Trace& start,
                                     Statistics& statistics,
                                     const std::function<void(std::size_t)>& await) {
  std::vector<Finding> findings;
  for (const Run& run : runs) {
    if (await) await(&run - runs.data());
    statistics.time.enter(Stage::judge);
    std::vector<Finding> own;
    if (!run.fuses()) {
      own = drift_.judge(graph, run, statistics);
    } else if (std::optional<Finding> wrong =
                   judgeEnds(graph, run, start, rules_.strict, statistics)) {
      own.push_back(std::move(*wrong));
    }
    if (std::optional<Finding> failure = judgeFailure(graph, run))
      own.push_back(std::move(*failure));
    for (Finding& finding : own) {
      const auto same =
          std::ranges::find_if(findings, [&](const Finding& f) { return isSameFault(f, finding); });
      if (same != findings.end()) {
        same->alsoWrong.push_back(run.backend);
        continue;
      }
      if (const KnownIssue* issue = rules_.known.match(
              finding, graph, run.fuses() && graph.nodeCount() > 1 ? nullptr : &run.trace)) {
        finding.known = issue->id;
        ++statistics.known[issue->id];
        ++statistics.of(finding.op).known;
      }
      findings.push_back(std::move(finding));
    }
  }
  for (Finding& finding : findings) addOtherSides(finding, runs);
  std::stable_partition(findings.begin(), findings.end(),
                        [](const Finding& f) { return f.known.empty(); });

  countProgram(graph, runs.front().trace, statistics);
  if (findings.empty() && rules_.tolerance) {
    if (auto finding = EndToEndOracle(graph, runs, start).judge(*rules_.tolerance))
      findings.push_back(std::move(*finding));
  }
  return findings;
}

void Judge::addEndToEnd(const Graph& graph, Runs runs, std::vector<Finding>& findings) {
  const EndToEnd distances =
      EndToEndOracle(graph, runs, startingTrace(graph.program())).distances();
  for (Finding& finding : findings) finding.endToEnd = distances;
}

}  // namespace opdrift
