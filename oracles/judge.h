// Puts the oracles together.
#pragma once

#include <functional>

#include "oracles/hazards.h"
#include "oracles/known/issues.h"
#include "oracles/per_node.h"

namespace opdrift {

struct Rules {
  bool strict = false;
  std::optional<double> tolerance;
  KnownIssues known;
};

// What the judge may ask of whoever runs the programs. Any may be left empty.
struct Runner {
  // Called with each run's position, just before its trace is needed.
  std::function<void(std::size_t)> await;
  Rerun rerun;
  Observe observe;
};

class Judge {
 public:
  explicit Judge(Rules rules);

  const Rules& rules() const { return rules_; }
  KnownIssues& known() { return rules_.known; }

  // Each backend is judged alone. The findings come in the order of the runs, and are neither
  // matched to known issues nor merged.
  std::vector<Finding> findings(const Graph& graph, Runs runs, const Trace& start,
                                Statistics& statistics, const Runner& runner = {});
  // With no regard to hazards or to other backends.
  std::vector<Finding> findingsAlone(const Graph& graph, const Run& run, const Trace& start,
                                     Statistics& statistics);
  // Sets the whole runs side by side, for findings that someone will read.
  static void addEndToEnd(const Graph& graph, Runs runs, std::vector<Finding>& findings);
  const Values& errorToBoundRatios() const { return perNode_->errorToBoundRatios(); }

 private:
  Rules rules_;
  const PerNodeOracle* perNode_;
  // The first judge each backend's run, in this order. The second then see all the runs at once.
  std::vector<std::unique_ptr<Oracle>> ofEachRun_;
  std::vector<std::unique_ptr<Oracle>> ofAllRuns_;
};

}  // namespace opdrift
