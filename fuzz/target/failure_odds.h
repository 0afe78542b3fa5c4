// Learns which programs a compiler will refuse. One of them spoils a whole batch.
#pragma once

#include <map>

#include "core/graph/graph.h"

namespace opdrift {

class FailureOdds {
 public:
  void note(const Graph& graph, bool failed);
  // Roughly the chance that it fails.
  double of(const Graph& graph) const;

 private:
  struct Tally {
    double failures = 0;
    double trials = 0;
  };

  // Its pairs of an operator and a dtype that no program has yet run to its end with.
  std::vector<std::string> unprovenIn(const Graph& graph) const;

  std::map<std::string, bool> hasRun_;  // False for a pair that was only in programs that failed.
  Tally ofNewPairs_{0, 8};
  Tally ofProvenPrograms_{0, 8};
};

}  // namespace opdrift
