// The output, loss and gradient oracles. Each node is judged on the backend's own inputs, so
// rounding never compounds and the first wrong node is the culprit.
#pragma once

#include "core/ops/graph.h"
#include "oracles/finding.h"
#include "oracles/run.h"
#include "oracles/statistics.h"

namespace opdrift {

inline constexpr std::string_view kNotSupported = "not supported";

// The tensor that a finding of this part is about. Null if the run did not make it.
const HostTensor* tensorOf(const Trace& trace, ValueId node, Part part, int operand);

class DriftOracle {
 public:
  explicit DriftOracle(bool strict) : strict_(strict) {}

  // The findings of one run, in the order in which it computed them.
  std::vector<Finding> judge(const Graph& graph, const Run& run, Statistics& statistics);
  // For each value of the last run, its largest error as a share of the bound.
  const Values& shares() const { return shares_; }

 private:
  bool strict_;
  Estimate buffer_;
  Values shares_;
};

}  // namespace opdrift
