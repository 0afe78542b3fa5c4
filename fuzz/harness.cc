#include "fuzz/harness.h"

#include <algorithm>
#include <utility>

#include "core/backends/torch/libtorch.h"
#include "core/reduce/inner.h"
#include "fuzz/log.h"

namespace opdrift {

bool Verdict::lostDevice() const {
  return std::ranges::any_of(runs, [](const Run& run) {
    return run.trace.failure && run.trace.failure->cause == Failure::Cause::deviceLost;
  });
}

Harness::Harness(const Options& options, Progress& progress)
    : selection_(options.selection),
      choseBackends_(!options.backends.empty()),
      pace_(options.pace),
      progress_(progress),
      judge_(options.rules()) {
  selection_.check();
  for (const std::string& name : options.backends) backends_.push_back(libtorch::open(name));
  if (choseBackends_) return;
  backends_.push_back(libtorch::open("cpu"));
  try {
    if (libtorch::cudaDevices() > 0) backends_.push_back(libtorch::open("cuda"));
  } catch (const BadInput& error) {
    logWarning(error.what());
  }
}

std::string Harness::describe() const {
  std::vector<std::string_view> names;
  names.reserve(backends_.size());
  for (const auto& backend : backends_) names.emplace_back(backend->name());
  return cat("LibTorch ", libtorch::version(), ": ",
             !choseBackends_ && names.size() == 1 ? "no GPU is usable, so " : "", "comparing ",
             join(names, " and "), " with the float64 reference");
}

std::string Harness::reasonToSkip(const Graph& graph) const {
  if (!selection_.admits(graph)) return "outside --ops or --dtypes";
  for (const auto& backend : backends_) {
    if (const KnownIssue* issue = judge_.rules().known.toAvoid(graph, backend->name())) {
      return "known crash " + issue->id;
    }
  }
  return {};
}

std::optional<Graph> Harness::nextStep(Trainer& trainer, const Verdict& last) {
  if (last.runs.empty() || !last.findings.empty() || last.runs.back().trace.failure)
    return std::nullopt;
  try {
    return trainer.after(last.runs.back().trace);
  } catch (const BadInput&) {
    ++statistics_.skipped["training left an operator's domain"];
    return std::nullopt;
  }
}

Verdict Harness::checkAt(Pace pace, const Graph& graph, const IsOnRecord& isOnRecord) {
  Verdict verdict{.skipped = reasonToSkip(graph)};
  if (!verdict.skipped.empty()) {
    ++statistics_.skipped[verdict.skipped];
    return verdict;
  }
  verdict = run(graph, pace, statistics_);
  const Finding* finding = verdict.firstNew();
  if (finding == nullptr || (isOnRecord && isOnRecord(*finding))) return verdict;
  if (pace == Pace::together && finding->backend != "cpu" && !verdict.lostDevice()) {
    // A later kernel may have written over what was read back at the end.
    Statistics uncounted;
    if (Verdict placed = run(graph, Pace::nodeByNode, uncounted); placed.firstNew() != nullptr)
      verdict = std::move(placed);
  }
  Judge::addEndToEnd(graph, verdict.runs, verdict.findings);
  if (!verdict.lostDevice()) blameInnerOperator(graph, verdict.findings.front());
  return verdict;
}

Verdict Harness::run(const Graph& graph, Pace pace, Statistics& statistics) {
  statistics.time.enter(Stage::run);
  const Trace start = startingTrace(graph.program());
  Verdict verdict;
  std::vector<std::function<Trace()>> results;
  for (const auto& backend : backends_) {
    verdict.runs.push_back({backend->name(), backend->isCuda()});
    results.push_back(backend->start(graph, start, pace, progress_));
  }
  // The CPU comes first, so it is judged while the device is still at work.
  verdict.findings = judge_.findings(graph, verdict.runs, start, statistics, [&](std::size_t i) {
    statistics.time.enter(Stage::run);
    verdict.runs[i].trace = std::exchange(results[i], nullptr)();
  });
  verdict.shares = judge_.shares();
  return verdict;
}

void Harness::blameInnerOperator(const Graph& graph, Finding& finding) {
  if (!finding.detail.empty()) return;
  for (const Graph& inner : innerPrograms(graph, finding.node)) {
    const ValueId last = inner.size() - 1;
    if (inner[last].op->name == finding.op || !reasonToSkip(inner).empty()) continue;
    Statistics uncounted;
    const Verdict verdict = run(inner, Pace::nodeByNode, uncounted);
    const Finding* inside = verdict.firstNew();
    if (inside == nullptr || inside->node != last || inside->backend != finding.backend ||
        (inside->kind == Kind::error) != (finding.kind == Kind::error) ||
        inside->kind == Kind::crash) {
      continue;
    }
    finding.kind = inside->kind;
    finding.op = inside->op;
    return;
  }
}

}  // namespace opdrift
