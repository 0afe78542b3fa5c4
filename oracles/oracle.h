// What every oracle has in common. judge.cc lists them.
#pragma once

#include <functional>

#include "core/graph/graph.h"
#include "core/ir/experiment.h"
#include "oracles/finding.h"
#include "oracles/run.h"
#include "oracles/statistics.h"

namespace opdrift {

// A run of the emulated backend alone, with findings that have not been matched to known issues.
struct JudgedRun {
  Trace trace;
  std::vector<Finding> findings;
};
using Rerun = std::function<JudgedRun(Variation variation, Pass varied)>;

using Observe = std::function<Observation(const Run& run, const Experiment& experiment)>;

inline constexpr std::string_view kNoReference = "no reference";

struct Trial {
  const Graph& graph;
  const Trace& start;
  Runs runs;  // One, unless the oracle compares backends.
  Statistics& statistics;
  Rerun rerun;      // Empty where nothing may be run again.
  Observe observe;  // Likewise.

  const Run& run() const { return runs.back(); }
};

class Oracle {
 public:
  virtual ~Oracle() = default;

  // Adds to what earlier oracles have found, or revises that. An oracle does nothing on a backend
  // that it is not for.
  virtual void judge(const Trial& trial, std::vector<Finding>& findings) = 0;
};

}  // namespace opdrift
