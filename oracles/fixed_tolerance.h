// The classic rule: one plain distance between two whole runs. Rounding compounds here, so it
// informs every finding but raises one only under --tolerance.
#pragma once

#include "core/graph/graph.h"
#include "oracles/finding.h"
#include "oracles/run.h"

namespace opdrift {

class EndToEndOracle {
 public:
  // Sets the last run against the first, or a lone run against the reference.
  EndToEndOracle(const Graph& graph, Runs runs, const Trace& start);

  EndToEnd distances() const;
  std::optional<Finding> judge(double tolerance) const;

 private:
  struct Gap {
    FindingKind kind;
    ValueId id;
    double distance;
    Index worst;
  };

  const Graph& graph_;
  Runs runs_;
  Run reference_;
  std::vector<Gap> gaps_;
};

}  // namespace opdrift
