// Runs a program on every backend, and judges it.
#pragma once

#include "core/backends/backend.h"
#include "core/backends/cuda/kernel_log.h"
#include "core/graph/trainer.h"
#include "fuzz/engine/isolator.h"
#include "fuzz/engine/options.h"

namespace opdrift {

struct Verdict {
  std::vector<Finding> findings;  // New ones first.
  std::string skipped;            // Why the program did not run, if it did not.
  std::string leftOut;            // Which backends it was kept from, if others ran it.
  std::vector<Run> runs;
  std::vector<cuda::Launch> launches;
  Values errorToBoundRatios;  // For each value, its largest error on the last backend as a share of
                              // the bound.
  // What the findings are about, if not the program itself: the part that it was narrowed to, or
  // from the sandbox a step of training.
  std::optional<Graph> step;
  bool tookOtherValues = false;    // The step has other random values than the program.
  std::string unsupported;         // In a backend's own words, if it declined the program.
  std::vector<std::string> apart;  // The backends that run it in a process of its own.

  bool genericCallLostDevice = false;  // No trace says so.

  const Finding* firstNew() const {
    return !findings.empty() && findings.front().known.empty() ? &findings.front() : nullptr;
  }
  // After this the process must end.
  bool lostDevice() const;
};

struct BatchOutcome {
  std::optional<Failure> failure;  // It stopped the batch, and may be any program's doing.
  std::vector<bool> isFaulty;      // For each program, whether one of its results was wrong.
};

class Harness {
 public:
  using IsReported = std::function<bool(const Finding&, const Graph&)>;

  // Throws BadInput if a backend is not usable.
  Harness(const Options& options, Progress& progress)
      : Harness(options, progress, options.knownIssues(), {}) {}
  // For a sandbox, which starts anew after each crash, and has these from its parent. With
  // Options::isIsolated, `tryWitness` saves a second fork.
  Harness(const Options& options, Progress& progress, KnownIssues issues,
          KnownIssues::StillShows tryWitness);

  struct RoundOptions {
    // Otherwise a finding stays on this program, even where a part of it would do.
    bool narrows = true;
    // Whatever the options say, so that an error is attributed to its node.
    bool isNodeByNode = false;
    IsReported isReported;  // A finding for which it holds is returned without a closer look.
  };

  // One round of check(): run, judge, blame, match known issues, merge.
  Verdict checkOnce(const Graph& graph, const RoundOptions& round);
  Verdict checkOnce(const Graph& graph) { return checkOnce(graph, {.narrows = true}); }
  // How many sets of values a program is worth running on.
  int rounds() const;
  void forgetCompilations();

  // The most programs that any backend compiles at once.
  int batchSize() const;
  // Runs them side by side on each such backend, on every set of values. checkOnce() then judges
  // those runs, except of a program that had a fault there.
  BatchOutcome runBatch(std::span<const Graph> graphs);
  void forgetBatches() { batchedRuns_.clear(); }

  bool hasBloatedPython() const;
  // Lets each Python shut down. An unclean exit is attributed to this program, which was its last.
  Verdict shutDownPythons(const Graph& graph);

  // The next program of a training run, if the last one left something to go on from. It starts
  // from the last backend's own state.
  std::optional<Graph> nextStep(Trainer& trainer, const Verdict& last);

  // While this is on, a program with a huge grid is mostly left out on the emulator, and counted.
  void budgetThreads(bool isOn) { budgetsThreads_ = isOn; }
  // Empty for a program that checkOnce() would run.
  std::string reasonToSkip(const Graph& graph) const;
  Statistics& statistics() { return statistics_; }
  const KnownIssues& known() const { return judge_.rules().known; }
  // Whether the linked LibTorch does.
  bool usesRealGpu() const;
  const std::string& whyNoKernelNames() const { return whyNoKernelNames_; }
  std::vector<std::string> backendNames() const;
  void stopIsolator() { isolator_.reset(); }
  // One line on what is compared with what.
  std::string describe() const;

 private:
  // A smaller program that has taken over findings of the whole one.
  struct Part {
    Verdict verdict;                // Its `step` is that program.
    std::vector<Finding> symptoms;  // The findings as the whole program had them.
  };

  // The findings are not yet matched or merged.
  Verdict runAndJudge(const Graph& graph, SyncMode syncMode, Statistics& statistics);
  // Whether this process may run it on this backend. If not, the verdict says what becomes of it.
  bool mayRun(const Graph& graph, const Backend& backend, Verdict& verdict, Statistics& statistics);
  // Has a process of its own make the whole check on this backend, and adds the result.
  void checkApart(const Graph& graph, const std::string& backend, Verdict& verdict);
  // A matched verdict on a program that is run only to learn about another. Nothing is counted.
  Verdict tryOut(const Graph& graph);
  // Gathers more for the report of a new finding. This costs runs, which a known one is not worth.
  void examine(const Graph& graph, SyncMode syncMode, Verdict& verdict);
  // A verdict is about one program. New findings decide which, and then the whole comes first.
  static Verdict oneVerdict(Verdict whole, std::vector<Part> parts);
  Backend& backendNamed(std::string_view name) const;
  Rerun rerunner(const Graph& graph);
  // If a generic call cannot even be made plainly, the verdict says why.
  Observe observer(const Graph& graph, Verdict& verdict);

  // These are in blame.cc.

  // Of a wrong model, only the slower run says whether the exporter or the runtime is at fault.
  void blameExporter(const Graph& graph, Verdict& verdict);
  // Moves each finding whose backend cannot name the culprit to the first part that shows it.
  std::vector<Part> narrow(const Graph& graph, Verdict& whole);
  // If an operator that the culprit calls is wrong on the same inputs, the finding takes its name.
  void blameInnerOperator(const Graph& graph, Finding& finding);

  // These are in batch.cc.

  void runBatchOn(Backend& backend, std::span<const Graph> graphs, BatchOutcome& outcome);
  // As Backend::start(), or empty if the program was in no batch.
  std::function<Trace()> takeBatchedRun(const Graph& graph, const Backend& backend);

  // These are in match.cc.

  // Also counts the known findings.
  void matchAndMerge(const Graph& graph, Verdict& verdict, Statistics& statistics);
  void match(const Graph& graph, const Run& run, Finding& finding);
  bool isRightIfContiguous(const Graph& graph, const Run& run, const Finding& finding);
  void explainByStrayWrite(const Graph& graph, const Run& run, Finding& finding);

  Options options_;
  SyncMode syncMode_;
  bool budgetsThreads_ = false;
  Progress& progress_;
  std::optional<Isolator> isolator_;
  Judge judge_;
  bool avoidsAny_ = std::ranges::count(known().all(), Handling::avoid, &KnownIssue::handling) > 0;
  std::vector<std::unique_ptr<Backend>> backends_;
  // By the backend and the program's text.
  std::map<std::pair<const Backend*, std::string>, Trace> batchedRuns_;
  Statistics statistics_;
  std::string whyNoKernelNames_;
};

}  // namespace opdrift
