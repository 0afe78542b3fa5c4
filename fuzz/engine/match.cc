// Matches findings to known issues, some of which ask for a run of the call alone.

#include <algorithm>

#include "core/reduce/plain_call.h"
#include "fuzz/engine/harness.h"
#include "oracles/corrupt.h"
#include "oracles/fixed_tolerance.h"
#include "oracles/merge.h"

namespace opdrift {

static void nameKernels(Finding& finding, const std::vector<cuda::Launch>& launches) {
  if (finding.backend != "cuda" && std::ranges::count(finding.alsoWrong, "cuda") == 0) return;
  for (const cuda::Launch& launch : launches) {
    if (launch.node == finding.node && launch.isBackward == finding.isInBackward())
      finding.kernels.push_back(cuda::demangled(launch.kernel));
  }
}

void Harness::matchAndMerge(const Graph& graph, Verdict& verdict, Statistics& statistics) {
  for (Finding& finding : verdict.findings)
    match(graph, runNamed(verdict.runs, finding.backend), finding);
  verdict.findings = merged(std::move(verdict.findings), verdict.runs);
  for (Finding& finding : verdict.findings) {
    nameKernels(finding, verdict.launches);
    if (finding.known.empty()) continue;
    ++statistics.known[finding.known];
    ++statistics.of(finding.op).known;
  }
}

void Harness::match(const Graph& graph, const Run& run, Finding& finding) {
  // It is about the whole graph, and an entry is about one operator.
  if (finding.detail == kToleranceDetail) return;
  std::function<bool()> ifContiguous;
  if (run.backend.exposesIntermediates && !finding.endsRun())
    ifContiguous = [&] { return isRightIfContiguous(graph, run, finding); };
  const bool showsOperands = run.backend.exposesIntermediates || graph.nodeCount() <= 1;
  known().match(finding, graph, showsOperands ? &run.trace : nullptr, ifContiguous);
  if (finding.known.empty() && options_.isIsolated) explainByStrayWrite(graph, run, finding);
}

bool Harness::isRightIfContiguous(const Graph& graph, const Run& run, const Finding& finding) {
  const std::optional<Graph> plain = callAlone(graph, run.trace, finding.node, Layouts::contiguous);
  if (!plain) return true;
  Backend& backend = backendNamed(run.name());
  Statistics uncounted;
  Verdict verdict;
  if (mayRun(*plain, backend, verdict, uncounted)) {
    const Trace start = startingTrace(plain->program());
    Run again{run.backend, backend.start(*plain, start, SyncMode::nodeByNode, progress_)()};
    cuda::takeLaunches();  // They would pass for the next program's.
    if (options_.corrupted) corrupt(*plain, *options_.corrupted, again.trace);
    verdict.findings = judge_.findingsAlone(*plain, again, start, uncounted);
    // The call may meet another known fault too, which has nothing to do with layouts.
    for (Finding& each : verdict.findings)
      known().match(each, *plain, &again.trace, [] { return false; });
  } else if (!verdict.apart.empty()) {
    verdict.findings = isolator_->check(*plain, run.name()).findings;
  }
  return std::ranges::none_of(verdict.findings, [&](const Finding& each) {
    return each.known.empty() && each.isInBackward() == finding.isInBackward();
  });
}

// A known stray write may clear the guard page, and spoil a tensor of some other node.
void Harness::explainByStrayWrite(const Graph& graph, const Run& run, Finding& finding) {
  const KnownIssue* issue = known().riskIn(graph, finding.backend);
  if (!finding.worst || finding.backend != "cpu" || issue == nullptr ||
      !known().isActive(*issue, finding.backend))
    return;
  const std::optional<Graph> alone = callAlone(graph, run.trace, finding.node, Layouts::given);
  if (alone && known().riskIn(*alone, finding.backend) == nullptr &&
      tryOut(*alone).firstNew() == nullptr)
    finding.known = issue->id;
}

}  // namespace opdrift
