// Runs a program on every backend, and judges it.
#pragma once

#include "core/backends/backend.h"
#include "core/ops/trainer.h"
#include "fuzz/options.h"

namespace opdrift {

struct Verdict {
  std::vector<Finding> findings;  // New ones first.
  std::string skipped;            // Why the program did not run, if it did not.
  std::vector<Run> runs;
  Values shares;  // For each value, its largest error on the last backend as a share of the bound.
  std::optional<Graph> step;  // From the sandbox: the step of training that the findings are about.

  const Finding* firstNew() const {
    return !findings.empty() && findings.front().known.empty() ? &findings.front() : nullptr;
  }
  // After this the process must end.
  bool lostDevice() const;
};

class Harness {
 public:
  using IsOnRecord = std::function<bool(const Finding&)>;

  // Throws BadInput if a backend is not usable.
  Harness(const Options& options, Progress& progress);

  // A finding for which `isOnRecord` holds is returned as it is, without a closer look.
  Verdict check(const Graph& graph, const IsOnRecord& isOnRecord = {}) {
    return checkAt(pace_, graph, isOnRecord);
  }

  // The next program of a training run, if the last one left something to go on from. It starts
  // from the last backend's own state.
  std::optional<Graph> nextStep(Trainer& trainer, const Verdict& last);
  // The same as check(), but an error is always laid on its node.
  Verdict checkNodeByNode(const Graph& graph, const IsOnRecord& isOnRecord) {
    return checkAt(Pace::nodeByNode, graph, isOnRecord);
  }

  // Empty for a program that check() would run.
  std::string reasonToSkip(const Graph& graph) const;
  Statistics& statistics() { return statistics_; }
  const KnownIssues& known() const { return judge_.rules().known; }
  bool usesCuda() const { return backends_.back()->isCuda(); }
  // One line on what is compared with what.
  std::string describe() const;

 private:
  Verdict checkAt(Pace pace, const Graph& graph, const IsOnRecord& isOnRecord);
  Verdict run(const Graph& graph, Pace pace, Statistics& statistics);
  // If an operator that the culprit calls is wrong on the same inputs, the finding takes its name.
  void blameInnerOperator(const Graph& graph, Finding& finding);

  Selection selection_;
  bool choseBackends_;
  Pace pace_;
  Progress& progress_;
  Judge judge_;
  std::vector<std::unique_ptr<Backend>> backends_;
  Statistics statistics_;
};

}  // namespace opdrift
