// Puts the oracles together.
#pragma once

#include <functional>

#include "oracles/drift.h"
#include "oracles/known.h"

namespace opdrift {

struct Rules {
  bool strict = false;
  std::optional<double> tolerance;
  KnownIssues known;
};

class Judge {
 public:
  explicit Judge(Rules rules) : rules_(std::move(rules)), drift_(rules_.strict) {}

  const Rules& rules() const { return rules_; }

  // New findings first, then known ones. A fault that backends share is one finding, under the
  // first of them. `await` is called with each run's position, just before its trace is needed.
  std::vector<Finding> findings(const Graph& graph, Runs runs, const Trace& start,
                                Statistics& statistics,
                                const std::function<void(std::size_t)>& await = {});
  // Sets the whole runs side by side, for findings that someone will read.
  static void addEndToEnd(const Graph& graph, Runs runs, std::vector<Finding>& findings);
  const Values& shares() const { return drift_.shares(); }

 private:
  Rules rules_;
  DriftOracle drift_;
};

}  // namespace opdrift
