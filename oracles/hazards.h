// The race and unwritten-memory oracles of the emulated GPU. Sound kernels race and read unwritten
// memory harmlessly, so a hazard is only a reason to run again under a variation. It becomes a
// finding if a result is then wrong.
#pragma once

#include <functional>

#include "core/graph/graph.h"
#include "oracles/finding.h"
#include "oracles/run.h"

namespace opdrift {

// A run of the emulated backend alone, with findings that have not been matched to known issues.
struct JudgedRun {
  Trace trace;
  std::vector<Finding> findings;
};

using Rerun = std::function<JudgedRun(Variation variation, Pass varied)>;

// Adds to the findings of `trace` what only a variation shows, and makes a race of each that
// depends on the schedule.
void judgeHazards(const Trace& trace, const Rerun& rerun, std::vector<Finding>& findings);

// For a finding that someone will read: says where in the source its hazards are, what it depends
// on, and why the emulation could be its cause.
void examineEmulated(const Graph& graph, const Rerun& rerun, Finding& finding);

// The kernels that the finding's pass launched, each once.
std::vector<std::string> kernelsOf(const Finding& finding, const Emulation& emulation);

}  // namespace opdrift
