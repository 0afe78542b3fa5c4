// The race and unwritten-memory oracles of the emulated GPU. Sound kernels race and read unwritten
// memory harmlessly, so a hazard is only a reason to run again under a variation. It becomes a
// finding if a result is then wrong.
#pragma once

#include "oracles/oracle.h"

namespace opdrift {

// Adds what only a variation shows, and makes a race of each finding that depends on the schedule.
class HazardOracle : public Oracle {
 public:
  void judge(const Trial& trial, std::vector<Finding>& findings) override;
};

// For a finding that someone will read: says where in the source its hazards are, what it depends
// on, and why the emulation could be its cause.
void examineEmulated(const Graph& graph, const Rerun& rerun, Finding& finding);

// The kernels that the finding's pass launched, each once.
std::vector<std::string> kernelsOf(const Finding& finding, const Emulation& emulation);

}  // namespace opdrift
