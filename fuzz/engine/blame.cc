// Runs smaller programs, to learn which operator a finding belongs to and what it depends on.

#include <algorithm>

#include "core/reduce/inner.h"
#include "core/reduce/narrow.h"
#include "core/reduce/plain_call.h"
#include "fuzz/engine/harness.h"
#include "oracles/corrupt.h"

namespace opdrift {

// The smaller programs that may show the same finding.
static std::vector<Graph> suspectsIn(const Graph& graph, const Finding& finding,
                                     const BackendInfo& backend) {
  if (!finding.detail.empty() && finding.node >= 0 && graph[finding.node].op != nullptr &&
      finding.detail == graph.callOptionsOf(finding.node).ask.name)
    return {leakProbeAlone(graph, finding.node)};
  // Eager mode places all but what stops the backward pass.
  const bool isPlaced =
      backend.exposesIntermediates && !(finding.endsRun() && finding.isInBackward());
  if (isPlaced || graph.nodeCount() == 1) return {};
  return partsOf(graph, finding.kind == FindingKind::gradient);
}

Verdict Harness::narrowed(const Graph& graph, Verdict verdict) {
  if (verdict.findings.empty()) return verdict;
  const Finding* whole = verdict.findings.data();
  const BackendInfo& backend = backendNamed(whole->backend).info();
  // A fused graph's fault was matched on a node that need not be its cause.
  if (backend.isLinked || (!whole->known.empty() && backend.exposesIntermediates)) return verdict;
  for (Graph& part : suspectsIn(graph, *whole, backend)) {
    if (!reasonToSkip(part).empty()) continue;
    Statistics uncounted;
    Verdict own = run(part, SyncMode::nodeByNode, uncounted);
    std::erase_if(own.findings, [&](const Finding& finding) {
      return finding.backend != whole->backend ||
             (finding.kind != whole->kind && (finding.endsRun() || whole->endsRun()));
    });
    if (own.findings.empty()) continue;
    if (!whole->known.empty() && --statistics_.known[whole->known] <= 0)
      statistics_.known.erase(whole->known);
    if (!own.findings.front().known.empty()) ++statistics_.known[own.findings.front().known];
    Judge::addEndToEnd(part, own.runs, own.findings);
    own.step = std::move(part);
    return own;
  }
  return verdict;
}

void Harness::blameInnerOperator(const Graph& graph, Finding& finding) {
  if (!finding.detail.empty()) return;
  for (const Graph& inner : innerPrograms(graph, finding.node)) {
    const ValueId last = inner.size() - 1;
    if (inner[last].op->name == finding.op || !reasonToSkip(inner).empty()) continue;
    Statistics uncounted;
    const Verdict verdict = run(inner, SyncMode::nodeByNode, uncounted);
    const Finding* inside = verdict.firstNew();
    if (inside == nullptr || inside->node != last || inside->backend != finding.backend ||
        (inside->kind == FindingKind::error) != (finding.kind == FindingKind::error) ||
        inside->kind == FindingKind::crash || finding.kind == FindingKind::crash) {
      continue;
    }
    finding.kind = inside->kind;
    finding.op = inside->op;
    return;
  }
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
void Harness::explainByStrayWrite(const Graph& graph, Verdict& verdict) {
  for (Finding& finding : verdict.findings) {
    const KnownIssue* issue = known().riskIn(graph, finding.backend);
    if (!finding.known.empty() || !finding.worst || finding.backend != "cpu" || issue == nullptr ||
        !known().isActive(*issue, finding.backend))
      continue;
    const std::optional<Graph> alone =
        callAlone(graph, verdict.runs.front().trace, finding.node, Layouts::given);
    Statistics uncounted;
    if (!alone || known().riskIn(*alone, finding.backend) != nullptr ||
        run(*alone, SyncMode::nodeByNode, uncounted).firstNew() != nullptr)
      continue;
    finding.known = issue->id;
    ++statistics_.known[issue->id];
  }
  putNewFirst(verdict.findings);
}

}  // namespace opdrift
