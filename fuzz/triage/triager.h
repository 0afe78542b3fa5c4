// Turns a program with a finding into a report: reproduced, reduced, and with its trigger learnt.
#pragma once

#include "fuzz/engine/sandbox.h"
#include "fuzz/engine/unchecked.h"
#include "fuzz/report/bug_report.h"

namespace opdrift {

class Triager {
 public:
  // `whileBusy` is called every few milliseconds, and returns whether to cut reduction short.
  explicit Triager(const Options& options, std::function<bool()> whileBusy = {});

  const Sandbox& sandbox() const { return sandbox_; }
  // After `whileBusy` has thrown, in the middle of a check.
  void dropCheck() { sandbox_.restart(); }
  // What was not checked of the last program, if it gave no report.
  const Gaps& gaps() const { return gaps_; }
  bool stillShows(const BugReport& record);

  struct Recheck {
    std::optional<Finding> finding;  // The stored one, as it shows now.
    Gaps gaps;  // If it does not show: why that does not mean that it is fixed.
  };
  // Runs a stored report's program, and those of its variants.
  Recheck recheck(const BugReport& record);

  // What the program itself shows, for a worker that was killed before it could say.
  std::optional<Finding> sight(const Graph& graph);
  // `sighted` is what a worker reported. It makes a report even if it never shows again.
  std::optional<BugReport> investigate(const Graph& original,
                                       const std::optional<Finding>& sighted = {});

 private:
  double waitFor(const Finding& wanted) const;
  Verdict checkWhole(const Graph& graph, double hangSeconds, bool exits = false);
  // Fills in how often the finding shows on `graph`. False if there is none.
  bool reproduce(const Graph& graph, const std::optional<Finding>& seen, BugReport& record);
  void describeBackend(BugReport& record);
  // The one plain program that has the finding: a step of training, or a part of the graph.
  Graph culpableStep(const Graph& graph, bool isFirst);
  // A crash that also comes with the right shapes is no missing check.
  void preferValidCall(Graph& graph, Finding& finding);
  std::optional<Finding> firstFinding(const Graph& graph, double hangSeconds, bool exits = false);
  std::optional<Finding> sameFinding(const Graph& graph, const Finding& wanted, double hangSeconds);
  void measureReproduction(const Graph& graph, BugReport& record);
  void moveInside(Candidate& specimen, Finding& finding);
  bool dependsOnNewMemory(const BugReport& record) const;
  void nameKnownCause(BugReport& record) const;
  void noteInnerFindings(const Graph& graph, ValueId culprit, BugReport& record);
  void shrink(const Graph& graph, BugReport& record);

  Sandbox sandbox_;
  std::function<bool()> whileBusy_;
  double hangSeconds_;
  Gaps gaps_;
  // The fault in hand shows only when what was compiled runs again, on other values.
  bool needsOtherValues_ = false;
};

}  // namespace opdrift
