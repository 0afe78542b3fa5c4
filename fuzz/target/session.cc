#include "fuzz/target/session.h"

#include <iostream>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "core/generate/decode.h"
#include "core/ir/print.h"
#include "fuzz/engine/files.h"
#include "fuzz/engine/locate_device_error.h"
#include "fuzz/engine/log.h"
#include "fuzz/engine/outputs.h"
#include "fuzz/target/counters.h"
#include "fuzz/target/crash_handler.h"
#include "fuzz/target/features.h"
#include "fuzz/target/kernel_coverage.h"
#include "oracles/crash.h"
#include "oracles/explain.h"

namespace opdrift {
namespace {

constexpr Index kMaxWarnings = 5;
// Once a costly known issue has been met this often, most mutants that would meet it are redrawn.
constexpr Index kOften = 3;
constexpr unsigned kKeepsOneIn = 4;
constexpr unsigned kCompilerKeepsOneIn = 10;
constexpr int kTriesForProven = 100;
// However much a compiler has refused, a batch in so many comes with a program that is not proven.
constexpr unsigned kExploresOneIn = 4;
// A Python's exit is checked this often.
constexpr Index kProgramsInOnePython = 50000;
constexpr std::chrono::milliseconds kStatusInterval(30000);
constexpr std::chrono::milliseconds kWorkerInterval(200);

}  // namespace

Session::Session(const CommandLine& line)
    : options_(line.options),
      harness_(options_, progress_),
      mutator_(options_.generator, line.minimizes),
      files_(line.files),
      onlyTends_(line.onlyTends) {
  logInfo(harness_.describe());
  if (options_.feedback == Feedback::kernels) feedKernelCoverage();
  if (!line.campaign.empty()) worker_.emplace(CampaignFolder{line.campaign}, line.worker);
  if (line.replaySeconds > 0 && !line.folders.empty())
    replayBudget_.emplace(line.replaySeconds,
                          std::vector(line.folders.begin() + 1, line.folders.end()));
  if (line.forks && !line.onlyTends) forkTally_.emplace();
  if (options_.generator.capabilities.hidesIntermediates && !line.minimizes)
    batcher_.emplace(harness_);
  if (line.recordFile.empty()) return;
  record_.open(line.recordFile);
  require(static_cast<bool>(record_ << kRecordHeading << std::flush), "cannot write ",
          printable(line.recordFile));
}

std::shared_ptr<const Graph> Session::decodeOrCount(std::string_view bytes) {
  try {
    return mutator_.graphOf(bytes);
  } catch (const BadInput& error) {
    if (++harness_.statistics().skipped["malformed"] <= kMaxWarnings) {
      logWarning(strCat("skipped a malformed program: ", error.what()));
    }
    return nullptr;
  }
}

std::string Session::mutate(std::string_view bytes, std::size_t maxSize, unsigned seed) {
  time().enter(Stage::mutate);
  replayBudget_.reset();
  if (worker_) worker_->inFlight().noteFuzzing();
  std::string mutant =
      batcher_ ? nextOfBatches(bytes, maxSize, seed) : mutator_.mutate(bytes, maxSize, seed);
  // A crash costs as much as dozens of programs.
  if (mix(seed) % kKeepsOneIn != 0 && isLikelyKnownCrash(mutant))
    mutant = mutator_.mutate(bytes, maxSize, ~seed);
  time().enter(Stage::engine);
  harness_.budgetThreads(true);
  return mutant;
}

std::string Session::nextOfBatches(std::string_view bytes, std::size_t maxSize, unsigned seed) {
  if (std::optional<std::string> waiting = batcher_->next(maxSize)) return std::move(*waiting);
  // A campaign that ends meanwhile does not wait for a compilation.
  if (worker_) saveStatistics();
  // libFuzzer goes on from its last input, even one that the corpus has not taken.
  if (bytes == lastDeadEnd_) bytes = Mutator::kNothing;
  const auto draw = [&] {
    std::string mutant = mutator_.mutate(bytes, maxSize, seed++);
    while (mix(seed) % kCompilerKeepsOneIn != 0 && tellsNothingNew(mutant))
      mutant = mutator_.mutate(bytes, maxSize, seed++);
    return mutant;
  };
  std::optional<Mutator> cautious = cautiousMutator();
  const auto drawProven = [&] {
    for (int tries = 0; cautious && tries < kTriesForProven; ++tries) {
      std::string mutant = cautious->mutate(bytes, maxSize, seed++);
      const std::shared_ptr<const Graph> graph = graphForBatch(mutant);
      if (graph && batcher_->odds().isProven(*graph) && !tellsNothingNew(mutant)) return mutant;
    }
    return draw();
  };
  const auto admit = [&](std::string_view mutant) { return graphForBatch(mutant); };
  const bool explores = mix(seed) % kExploresOneIn == 0;
  batcher_->refill([&] { return explores ? draw() : drawProven(); }, drawProven, admit, maxSize);
  return batcher_->next(maxSize).value();
}

// A refused program checks nothing, so a compiler that lacks much is explored at a limited rate.
std::optional<Mutator> Session::cautiousMutator() const {
  const FailureOdds& odds = batcher_->odds();
  if (!odds.isOverBudget()) return std::nullopt;
  GeneratorConfig generator = options_.generator;
  generator.keepOnly(odds.provenOperators());
  if (generator.drawnOperators().empty()) return std::nullopt;
  return Mutator(std::move(generator), false);
}

std::shared_ptr<const Graph> Session::graphForBatch(std::string_view mutant) try {
  std::shared_ptr<const Graph> graph = mutator_.graphOf(mutant);
  const auto isRiskOn = [&](const std::string& backend) {
    return harness_.known().riskIn(*graph, backend) != nullptr;
  };
  const bool isKeptOut = std::ranges::any_of(harness_.backendNames(), isRiskOn) ||
                         (worker_ && worker_->skipList().avoids(*graph));
  return isKeptOut ? nullptr : graph;
} catch (const BadInput&) {
  return nullptr;
}

bool Session::wasOftenMet(const KnownIssue& issue) {
  const auto& counts = harness_.statistics().known;
  return counts.contains(issue.id) && counts.at(issue.id) >= kOften;
}

bool Session::tellsNothingNew(std::string_view mutant) {
  if (harness_.backendNames().size() > 1) return false;
  const std::shared_ptr<const Graph> graph = graphForBatch(mutant);
  if (!graph) return false;
  for (const KnownIssue& issue : harness_.known().all()) {
    // An entry with no symptom covers every finding of its kinds in such a node.
    if (!issue.symptom.text().empty() || !wasOftenMet(issue)) continue;
    for (ValueId id = 0; id < graph->size(); ++id) {
      const OpDef* op = (*graph)[id].op;
      if (op != nullptr && op->name == issue.op && issue.when.mayHold({*graph, id})) return true;
    }
  }
  return batcher_->odds().isHopeless(*graph);
}

bool Session::isLikelyKnownCrash(std::string_view mutant) {
  if (onlyTends_ || mutator_.isLayer(mutant) || !mutant.starts_with("opdrift")) return false;
  const KnownIssue* issue = harness_.known().riskIn(*mutator_.graphOf(mutant), "cpu");
  return issue != nullptr && wasOftenMet(*issue) &&
         harness_.backendNames() == std::vector<std::string>{"cpu"};
}

void Session::test(std::string_view bytes) {
  if (!std::exchange(armed_, true))
    crash_handler::install(progress_, options_, worker_ ? &worker_->inFlight() : nullptr);
  keepInTouch();
  // libFuzzer gives up on a corpus in which no input has a feature.
  countFeature(0);
  if (replayBudget_ && !replayBudget_->admits(bytes)) {
    ++harness_.statistics().skipped["of the corpus, past the time for replaying it"];
    return;
  }
  isLayer_ = mutator_.isLayer(bytes);
  time().enter(Stage::parse);
  const std::shared_ptr<const Graph> graph = decodeOrCount(bytes);
  if (graph) {
    // Printed now, because a signal handler cannot. What the mutator wrote needs no printing.
    const bool isPrinted = bytes.starts_with("opdrift") && bytes.find('#') == std::string::npos &&
                           bytes.find('\r') == std::string::npos;
    const std::string printed = isPrinted ? "" : print(graph->program());
    const std::string_view text = isPrinted ? bytes : printed;
    if (files_.empty()) judgeEachStep(*graph, text);
    if (!files_.empty()) judgeFile(*graph, text);
  }
  // Only a mutant is thinned out, and never a file that was given.
  harness_.budgetThreads(false);
  time().enter(Stage::engine);
  if (options_.feedback == Feedback::kernels && !onlyTends_) forgetCommonKernelBlocks();
}

void Session::judgeFile(const Graph& graph, std::string_view text) {
  Statistics& statistics = harness_.statistics();
  const Statistics before = std::exchange(statistics, {});
  const Verdict verdict = judgeEachStep(graph, text);
  for (std::string& gap : gapsInProgram(graph, verdict, statistics, harness_.backendNames())) {
    logWarning("not checked: " + printable(gap));
    if (std::ranges::count(gapsInFiles_, gap) == 0) gapsInFiles_.push_back(std::move(gap));
  }
  statistics.add(before);
}

Verdict Session::judgeEachStep(const Graph& graph, std::string_view text) {
  const bool exits =
      !options_.pythons.empty() &&
      (++programsInPython_ % kProgramsInOnePython == 0 || harness_.hasBloatedPython());
  const auto around = [&](const Graph& program, Round round, const std::function<Verdict()>& run) {
    return judge(program, round == Round::otherValues ? print(program.program()) : text, round,
                 run);
  };
  const auto isReported = [&](const Finding& finding, const Graph& program) {
    return worker_ && !finding.isFatal() && worker_->skipList().explains(finding, program);
  };
  Verdict verdict =
      check(harness_, graph, {.exits = exits, .triesOtherValues = true}, around, isReported);
  if (batcher_) batcher_->note(graph, verdict);
  return verdict;
}

Verdict Session::judge(const Graph& graph, std::string_view text, Round round,
                       const std::function<Verdict()>& run) {
  const bool isLaterStep = round == Round::training;
  if (round == Round::exit) {
    const crash_handler::Watch watch(graph, text, false);
    Verdict verdict = run();
    report(verdict, graph, "");
    return verdict;
  }
  if (worker_ && worker_->skipList().avoids(graph)) {
    Verdict verdict{.skipped = "may meet a crash or hang that is already reported"};
    ++harness_.statistics().skipped[verdict.skipped];
    return verdict;
  }
  const crash_handler::Watch watch(graph, text, isLaterStep);
  // Flushed first, so that the file ends with the program that a crash came in.
  if (record_.is_open() && harness_.reasonToSkip(graph).empty())
    record_ << (harness_.known().riskIn(graph, "cpu") != nullptr ? kRecordedRisk : "")
            << (isLaterStep ? print(graph.program()) : text) << std::flush;
  Verdict verdict = run();
  time().enter(Stage::engine);
  locateDeviceError(verdict, graph, text);
  // A compiler would refuse most of its mutants too, or have them narrowed down all over again.
  const bool isDeadEnd = batcher_ && (!verdict.findings.empty() || !verdict.unsupported.empty());
  if (isDeadEnd) lastDeadEnd_ = text;
  const bool staysOut =
      verdict.firstNew() != nullptr || verdict.lostDevice() || isLayer_ || isDeadEnd;
  report(verdict, graph, isLaterStep ? text : "");
  // With no features, a program that has a finding, or is slow, stays out of the corpus.
  const bool followsKernels = options_.feedback == Feedback::kernels;
  if ((options_.feedback == Feedback::semantic || followsKernels) && !staysOut &&
      !verdict.runs.empty() && !verdict.step)
    countSemanticFeatures(graph, verdict);
  if (followsKernels && staysOut) forgetKernelCoverage();
  return verdict;
}

void Session::report(const Verdict& verdict, const Graph& graph, std::string_view training) {
  const Graph& culpable = verdict.step ? *verdict.step : graph;
  if (worker_) return handOver(verdict, culpable, verdict.step ? "" : training);
  if (verdict.firstNew() == nullptr && !verdict.lostDevice()) return;
  const Finding& finding = verdict.findings.front();
  logInfo(status());
  saveStatistics();
  crash_handler::reportAndAbort(explain(finding, culpable), finding.signature());
}

void Session::locateDeviceError(Verdict& verdict, const Graph& graph, std::string_view text) {
  if (!verdict.lostDevice()) return;
  Run& run = *std::ranges::find(verdict.runs, "cuda", &Run::name);
  if (!run.trace.failure || run.trace.failure->phase != Phase::waiting) return;
  const std::optional<FailureSite> place = locateInFreshProcess(text, options_);
  if (!place) return;
  run.trace.failure->node = place->node;
  run.trace.failure->phase = place->phase;
  for (Finding& finding : verdict.findings) {
    if (finding.node >= 0) continue;
    finding = *judgeFailure(graph, run);
    harness_.known().match(finding, graph, nullptr);
  }
}

void Session::handOver(const Verdict& verdict, const Graph& graph, std::string_view training) {
  if (verdict.findings.empty()) return;
  try {
    std::set<std::pair<ValueId, std::string>> faulty;
    for (const Finding& finding : verdict.findings) {
      // A wrong gradient may only follow from the same node's wrong result.
      if (finding.known.empty() && !faulty.emplace(finding.node, finding.backend).second) continue;
      // Each step of reducing a known crash would cost a process, to say what its entry says.
      if (!finding.wasIsolated || finding.known.empty()) worker_->offer(finding, graph, training);
    }
  } catch (const BadInput& error) {
    // The program stays in the in-flight file, for the supervisor or the next run to take.
    logError(error.what());
    std::_Exit(1);
  }
  if (!verdict.lostDevice()) return;
  worker_->inFlight().end();
  saveStatistics();
  std::_Exit(1);
}

void Session::keepInTouch() {
  const bool stops = worker_ && worker_->inFlight().isAskedToStop();
  if (!stops && Clock::now() - lastStatus_ < (worker_ ? kWorkerInterval : kStatusInterval)) return;
  lastStatus_ = Clock::now();
  if (!worker_) return logInfo(status());
  saveStatistics();
  if (stops) std::_Exit(0);
  worker_->refreshSkipList();
}

std::string Session::status() {
  const OperatorStatistics total = harness_.statistics().total();
  const double seconds = std::chrono::duration<double>(Clock::now() - started_).count();
  return strCat(total.programs, " programs judged, ",
                static_cast<Index>(static_cast<double>(total.programs) / seconds), " a second; ",
                percent(total.notComparable, total.comparisons), " of ", total.comparisons,
                " comparisons not comparable");
}

void Session::saveStatistics() {
  if (options_.statisticsFile.empty()) return;
  try {
    writeFile(options_.statisticsFile, formatJson(toJson(harness_.statistics())));
  } catch (const BadInput& error) {
    logError(error.what());
  }
}

void Session::finish(int exitStatus) {
  // The exit came from inside a kernel, and has been reported as a crash.
  if (progress_.phase != Phase::idle) return;
  harness_.stopIsolator();
  const bool isParent = forkTally_.has_value();
  if (isParent) harness_.statistics() = forkTally_->total();
  forkTally_.reset();
  if (!isParent && !onlyTends_ && ForkTally::report(harness_.statistics())) return;
  if (exitStatus != 0 || (onlyTends_ && !armed_)) return;
  std::cerr << '\n' << formatTable(harness_.statistics());
  saveStatistics();
  Gaps gaps = gapsInFiles_;
  if (files_.empty())
    gaps = gapsInFuzzing(harness_.statistics(), options_, harness_.backendNames());
  if (gaps.empty() || onlyTends_) return logInfo("no new finding; " + status());
  for (const std::string& gap : gaps) logError("not checked: " + printable(gap));
  std::fflush(nullptr);
  std::_Exit(kUnchecked);
}

}  // namespace opdrift
