// Runs a program again, or smaller ones, to learn which operator a finding belongs to.

#include <algorithm>

#include "core/ir/edit.h"
#include "core/reduce/inner.h"
#include "core/reduce/narrow.h"
#include "fuzz/engine/harness.h"

namespace opdrift {

namespace {

bool isOfLeakProbe(const Graph& graph, const Finding& finding) {
  return !finding.detail.empty() && finding.node >= 0 && graph[finding.node].op != nullptr &&
         finding.detail == graph.callOptionsOf(finding.node).ask.name;
}

// Whether its node need not be its cause.
bool needsNarrowing(const Graph& graph, const Finding& finding, const BackendInfo& backend) {
  if (backend.isLinked || hasGenericCall(graph.program())) return false;
  // Eager mode places all but what stops the backward pass.
  const bool isPlaced =
      backend.exposesIntermediates && !(finding.endsRun() && finding.isInBackward());
  return isOfLeakProbe(graph, finding) || (!isPlaced && graph.nodeCount() > 1);
}

std::vector<Graph> suspectsIn(const Graph& graph, const Finding& finding) {
  if (isOfLeakProbe(graph, finding)) return {leakProbeAlone(graph, finding.node)};
  return partsOf(graph, finding.kind == FindingKind::gradient);
}

// A wrong value in one node may be a wrong gradient or loss in another.
bool hasLike(const std::vector<Finding>& findings, const Finding& finding) {
  return std::ranges::any_of(findings, [&](const Finding& other) {
    return other.backend == finding.backend &&
           (other.kind == finding.kind || (!other.endsRun() && !finding.endsRun()));
  });
}

}  // namespace

void Harness::blameExporter(const Graph& graph, Verdict& verdict) {
  const auto isOfModel = [&](const Finding& finding) {
    return !finding.endsRun() && backendNamed(finding.backend).info().exportsModel;
  };
  if (std::ranges::none_of(verdict.findings, isOfModel) || verdict.lostDevice()) return;
  Statistics uncounted;
  Verdict witnessed = runAndJudge(graph, SyncMode::nodeByNode, uncounted);
  if (std::ranges::any_of(witnessed.findings, isOfModel)) verdict = std::move(witnessed);
}

std::vector<Harness::Part> Harness::narrow(const Graph& graph, Verdict& whole) {
  std::vector<Part> parts;
  const auto isOpen = [&](const Finding& finding) {
    return needsNarrowing(graph, finding, backendNamed(finding.backend).info());
  };
  std::vector<Finding> open;
  if (!whole.lostDevice()) std::ranges::copy_if(whole.findings, std::back_inserter(open), isOpen);
  for (const Finding& finding : open) {
    const auto hasTakenIt = [&](const Part& part) { return hasLike(part.symptoms, finding); };
    if (std::ranges::any_of(parts, hasTakenIt)) continue;
    for (Graph& suspect : suspectsIn(graph, finding)) {
      if (!reasonToSkip(suspect).empty()) continue;
      Statistics uncounted;
      Verdict own = runAndJudge(suspect, SyncMode::nodeByNode, uncounted);
      if (!hasLike(own.findings, finding)) continue;
      // Other backends that fail here too come along, so that a shared fault can be merged.
      const auto shown = std::ranges::stable_partition(whole.findings, [&](const Finding& each) {
        return !isOpen(each) || !hasLike(own.findings, each);
      });
      std::vector<Finding> symptoms(shown.begin(), shown.end());
      whole.findings.erase(shown.begin(), shown.end());
      std::erase_if(own.findings, [&](const Finding& each) { return !hasLike(symptoms, each); });
      own.step = std::move(suspect);
      parts.push_back({std::move(own), std::move(symptoms)});
      break;
    }
  }
  return parts;
}

void Harness::blameInnerOperator(const Graph& graph, Finding& finding) {
  if (!finding.detail.empty()) return;
  for (const Graph& inner : innerPrograms(graph, finding.node)) {
    const ValueId last = inner.size() - 1;
    if (inner[last].op->name == finding.op || !reasonToSkip(inner).empty()) continue;
    const Verdict verdict = tryOut(inner);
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

}  // namespace opdrift
