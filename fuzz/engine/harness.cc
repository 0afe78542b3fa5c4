#include "fuzz/engine/harness.h"

#include <algorithm>
#include <utility>

#include "core/backends/cuda/emulator_library.h"
#include "core/backends/libtorch/libtorch.h"
#include "core/generate/decode.h"
#include "fuzz/engine/log.h"
#include "fuzz/engine/witnesses.h"
#include "oracles/corrupt.h"
#include "oracles/crash.h"

namespace opdrift {

// A few programs with a block for each of thousands of samples would take most of a campaign.
constexpr double kThreadBudget = 1 << 14;

// Attributes that are out of range may ask for any amount of memory. Only the CPU, which runs
// first and has a limit, can tell.
static void warnOfHugeCalls(const Graph& graph, const Run* cpu, Trace& start) {
  for (ValueId id = 0; id < graph.size(); ++id) {
    start[id].exhaustsMemory =
        graph[id].isInvalid && graph.callOptionsOf(id).invalid == Invalid::attributes &&
        (cpu == nullptr || cpu->trace.failure || cpu->trace[id].exhaustsMemory);
  }
}

static void noteUnsupported(Verdict& verdict) {
  for (const Run& run : verdict.runs) {
    if (run.trace.failure && run.trace.failure->cause == Failure::Cause::unsupported)
      verdict.unsupported = strCat(run.name(), ": ", run.trace.failure->message);
  }
}

bool Verdict::lostDevice() const {
  return genericCallLostDevice || std::ranges::any_of(runs, [](const Run& run) {
           return run.trace.failure && run.trace.failure->cause == Failure::Cause::deviceLost;
         });
}

Harness::Harness(const Options& options, Progress& progress, KnownIssues issues,
                 KnownIssues::StillShows tryWitness)
    : options_(options),
      syncMode_(options.syncMode),
      progress_(progress),
      judge_({options.strict, options.tolerance, std::move(issues)}) {
  options.generator.check();
  // Only a trial tells whether a generic operator takes one of the dtypes.
  if (options.generator.genericShare() == 1) decode({}, options.generator);
  if (options.newMemory) libtorch::fillNewMemoryWith(*options.newMemory);
  if (!options.onlyIssue && !known().all().empty()) {
    if (!options.isIsolated || !tryWitness) {
      isolator_.emplace(options);
      tryWitness = [this](const KnownIssue& issue, std::string_view backend) {
        return isolator_->tryWitness(issue, backend);
      };
    }
    judge_.known().activateBy(remembering(options, std::move(tryWitness)));
  }
  for (const std::string& name : options.backends) {
    if (!python::parseSpec(name)) backends_.push_back(libtorch::open(name));
  }
  for (const python::Installed& python : options.pythons)
    backends_.push_back(python::open(python, options.hangSeconds));
  try {
    if (options.backends.empty()) backends_.push_back(libtorch::open("cpu"));
    if (options.backends.empty() && libtorch::cudaDevices() > 0)
      backends_.push_back(libtorch::open("cuda"));
  } catch (const BadInput& error) {
    logWarning(error.what());
  }
  if (usesRealGpu())
    whyNoKernelNames_ = cuda::startKernelLog(progress, libtorch::cudaRuntimeVersion());
}

Backend& Harness::backendNamed(std::string_view name) const {
  return **std::ranges::find(backends_, name, [](const auto& each) { return each->info().name; });
}

bool Harness::usesRealGpu() const {
  return std::ranges::any_of(backends_,
                             [](const auto& backend) { return backend->info().isLinkedGpu(); });
}

std::vector<std::string> Harness::backendNames() const {
  std::vector<std::string> names(backends_.size());
  std::ranges::transform(backends_, names.begin(),
                         [](const auto& each) { return each->info().name; });
  return names;
}

std::string Harness::describe() const {
  std::vector<std::string> names;
  for (const auto& backend : backends_) {
    names.emplace_back(backend->info().isEmulated ? cuda::kEmulatedDevice
                                                  : std::string_view(backend->info().name));
    const python::Installed* python = options_.findPython(backend->info().name);
    if (python == nullptr) continue;
    std::vector<std::string> versions;
    versions.reserve(python->offers.versions.size());
    for (const auto& [module, version] : python->offers.versions)
      versions.push_back(strCat(module, ' ', printable(version)));
    names.back() += strCat(" (", join(versions, ", "), ')');
  }
  return strCat(
      names.size() > options_.pythons.size() ? strCat("LibTorch ", libtorch::version(), ": ") : "",
      options_.backends.empty() && names.size() == 1 ? "no GPU is usable, so " : "", "comparing ",
      join(names, " and "), " with the float64 reference",
      options_.keepsToCoreKernels ? ", on the core operators, whose kernels are built" : "");
}

std::string Harness::reasonToSkip(const Graph& graph) const {
  if (!options_.generator.admits(graph)) return "outside --ops or --dtypes";
  if (!avoidsAny_) return {};
  const KnownIssue* issue = nullptr;
  for (const auto& backend : backends_) {
    issue = options_.isIsolated ? nullptr : known().riskIn(graph, backend->info().name);
    if (issue == nullptr || issue->handling != Handling::avoid) return {};
  }
  return "known crash " + issue->id;
}

std::optional<Graph> Harness::nextStep(Trainer& trainer, const Verdict& last) {
  if (last.runs.empty() || !last.findings.empty() || last.runs.back().trace.failure)
    return std::nullopt;
  if (!last.runs.back().backend.computesGradients) return std::nullopt;
  try {
    return trainer.after(last.runs.back().trace);
  } catch (const BadInput&) {
    ++statistics_.skipped["training left an operator's domain"];
    return std::nullopt;
  }
}

void Harness::forgetCompilations() {
  for (const auto& backend : backends_) backend->forgetCompilation();
}

int Harness::rounds() const {
  int most = 1;
  for (const auto& backend : backends_) most = std::max(most, backend->info().rounds);
  return most;
}

Verdict Harness::checkOnce(const Graph& graph, const RoundOptions& round) {
  if (std::string reason = reasonToSkip(graph); !reason.empty()) {
    ++statistics_.skipped[reason];
    return {.skipped = std::move(reason)};
  }
  const SyncMode syncMode = round.isNodeByNode ? SyncMode::nodeByNode : syncMode_;
  Verdict whole = runAndJudge(graph, syncMode, statistics_);

  if (syncMode == SyncMode::together) blameExporter(graph, whole);
  std::vector<Part> parts = round.narrows ? narrow(graph, whole) : std::vector<Part>{};

  matchAndMerge(graph, whole, statistics_);
  for (Part& part : parts) matchAndMerge(*part.verdict.step, part.verdict, statistics_);

  const Finding* finding = whole.firstNew();
  if (finding != nullptr && !(round.isReported && round.isReported(*finding, graph)))
    examine(graph, syncMode, whole);
  for (const std::string& backend : whole.apart) checkApart(graph, backend, whole);
  return oneVerdict(std::move(whole), std::move(parts));
}

Verdict Harness::oneVerdict(Verdict whole, std::vector<Part> parts) {
  const auto isNew = [](const Part& part) { return part.verdict.firstNew() != nullptr; };
  std::ranges::stable_partition(parts, isNew);
  if (whole.firstNew() == nullptr && !parts.empty() &&
      (isNew(parts[0]) || whole.findings.empty())) {
    Verdict& verdict = parts[0].verdict;
    Judge::addEndToEnd(*verdict.step, verdict.runs, verdict.findings);
    return std::move(verdict);
  }
  for (Part& part : parts) {
    if (isNew(part)) std::ranges::move(part.symptoms, std::back_inserter(whole.findings));
  }
  putNewFirst(whole.findings);
  return whole;
}

Verdict Harness::tryOut(const Graph& graph) {
  Statistics uncounted;
  Verdict verdict = runAndJudge(graph, SyncMode::nodeByNode, uncounted);
  matchAndMerge(graph, verdict, uncounted);
  return verdict;
}

void Harness::checkApart(const Graph& graph, const std::string& backend, Verdict& verdict) {
  statistics_.time.enter(Stage::run);
  Isolator::Result result = isolator_->check(graph, backend);
  Statistics& own = result.statistics;
  own.time = {};
  if (!verdict.runs.empty() || backend != verdict.apart.front()) {
    own.programs = 0;
    for (auto& [name, op] : own.operators) op.programs = 0;
  }
  std::ranges::move(result.findings, std::back_inserter(verdict.findings));
  putNewFirst(verdict.findings);
  if (!result.unsupported.empty()) verdict.unsupported = result.unsupported;
  statistics_.add(own);
}

bool Harness::mayRun(const Graph& graph, const Backend& backend, Verdict& verdict,
                     Statistics& statistics) {
  const KnownIssue* issue =
      options_.isIsolated ? nullptr : known().riskIn(graph, backend.info().name);
  if (issue == nullptr) return true;
  if (issue->handling == Handling::isolate) {
    // A second process would take a second context on a GPU, and seconds to start in Python.
    if (backend.info().isLinked && !backend.info().isLinkedGpu()) {
      verdict.apart.emplace_back(backend.info().name);
      return false;
    }
    if (!known().isActive(*issue, backend.info().name) ||
        (issue->followsCpu && isolator_->check(graph, "cpu").findings.empty()))
      return true;
  }
  const std::string reason =
      strCat("known crash ", issue->id,
             backends_.size() > 1 ? strCat(", on ", backend.info().name, " only") : "");
  ++statistics.skipped[reason];
  verdict.leftOut += strCat(verdict.leftOut.empty() ? "" : "; ", reason);
  return false;
}

void Harness::examine(const Graph& graph, SyncMode syncMode, Verdict& verdict) {
  const BackendInfo& backend = backendNamed(verdict.findings.front().backend).info();
  if (syncMode == SyncMode::together && backend.isLinkedGpu() && !verdict.lostDevice()) {
    // A later kernel may have written over what was read back at the end.
    if (Verdict placed = tryOut(graph); placed.firstNew() != nullptr) verdict = std::move(placed);
  }
  Judge::addEndToEnd(graph, verdict.runs, verdict.findings);
  for (Finding& each : verdict.findings) {
    if (each.isEmulated()) examineEmulated(graph, rerunner(graph), each);
  }
  if (!verdict.lostDevice() && backend.isLinked)
    blameInnerOperator(graph, verdict.findings.front());
}

bool Harness::hasBloatedPython() const {
  return std::ranges::any_of(backends_, [](const auto& backend) { return backend->isBloated(); });
}

Verdict Harness::shutDownPythons(const Graph& graph) {
  Verdict verdict;
  for (const auto& backend : backends_) {
    const Run run{backend->info(), {.failure = backend->shutDown()}};
    if (std::optional<Finding> finding = judgeFailure(graph, run))
      verdict.findings.push_back(std::move(*finding));
  }
  return verdict;
}

Rerun Harness::rerunner(const Graph& graph) {
  return [this, &graph](Variation variation, Pass varied) {
    Backend& backend =
        **std::ranges::find_if(backends_, [](const auto& each) { return each->info().isEmulated; });
    Trace start = startingTrace(graph.program());
    start.emulation = {variation, varied};
    Run run{backend.info(), backend.start(graph, start, SyncMode::nodeByNode, progress_)()};
    Statistics uncounted;
    std::vector<Finding> findings = judge_.findingsAlone(graph, run, start, uncounted);
    return JudgedRun{std::move(run.trace), std::move(findings)};
  };
}

Observe Harness::observer(const Graph& graph, Verdict& verdict) {
  return [this, &graph, &verdict, isFirst = true](const Run& run,
                                                  const Experiment& experiment) mutable {
    Observation seen = backendNamed(run.name()).observe(graph, experiment, progress_);
    if (seen.failure && seen.failure->cause == Failure::Cause::deviceLost)
      verdict.genericCallLostDevice = true;
    const bool isRefused = seen.status == Observation::Status::refused;
    if (std::exchange(isFirst, false) && !seen.hasReturned())
      verdict.unsupported =
          strCat(run.name(), isRefused ? ", which refuses these arguments: " : ": ", seen.message);
    if (options_.corrupted && experiment.style == CallStyle::asWritten &&
        !experiment.zeroesNewMemory)
      corrupt(seen);
    return seen;
  };
}

Verdict Harness::runAndJudge(const Graph& graph, SyncMode syncMode, Statistics& statistics) {
  statistics.time.enter(Stage::run);
  const Trace start = startingTrace(graph.program());
  Verdict verdict;
  std::vector<std::function<Trace()>> results;
  bool wasBatched = false;
  const auto collect = [&](std::size_t i) {
    statistics.time.enter(Stage::run);
    if (!results[i]) return;
    verdict.runs[i].trace = std::exchange(results[i], nullptr)();
    if (options_.corrupted) corrupt(graph, *options_.corrupted, verdict.runs[i].trace);
  };
  for (const auto& backend : backends_) {
    if (!mayRun(graph, *backend, verdict, statistics)) continue;
    const bool followsCpu = !verdict.runs.empty() && verdict.runs.front().name() == "cpu";
    if (followsCpu) collect(0);
    Trace own = start;
    if (backend->info().isLinkedGpu())
      warnOfHugeCalls(graph, followsCpu ? verdict.runs.data() : nullptr, own);
    if (backend->info().isEmulated && budgetsThreads_)
      own.emulation = {.threadBudget =
                           kThreadBudget * static_cast<double>(options_.generator.size())};
    std::function<Trace()> batched = takeBatchedRun(graph, *backend);
    wasBatched |= static_cast<bool>(batched);
    results.push_back(batched ? std::move(batched)
                              : backend->start(graph, std::move(own), syncMode, progress_));
    verdict.runs.push_back({backend->info()});
    if (!backend->info().isEmulated) continue;
    collect(results.size() - 1);
    if (verdict.runs.back().trace.emulation->wasOverBudget) {
      verdict = {.skipped = "a mutant with a huge grid, of which only a sample is emulated"};
      ++statistics.skipped[verdict.skipped];
      return verdict;
    }
  }
  if (verdict.runs.empty()) {
    if (verdict.apart.empty()) verdict.skipped = std::exchange(verdict.leftOut, {});
    return verdict;
  }
  statistics.batched += static_cast<Index>(wasBatched);
  // The CPU comes first, so it is judged while the device is still at work.
  verdict.findings = judge_.findings(graph, verdict.runs, start, statistics,
                                     {collect, rerunner(graph), observer(graph, verdict)});
  verdict.launches = cuda::takeLaunches();
  noteUnsupported(verdict);
  verdict.errorToBoundRatios = judge_.errorToBoundRatios();
  verdict.errorToBoundRatios.resize(graph.size());  // A backend that fuses nodes gives none.
  return verdict;
}

}  // namespace opdrift
