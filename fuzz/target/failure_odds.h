// Learns which programs a compiler will refuse. They tell nothing, and one spoils a whole batch.
#pragma once

#include <map>

#include "core/graph/graph.h"

namespace opdrift {

class FailureOdds {
 public:
  // A refusal that comes before compiling spoils no batch, so it counts only against its operators.
  void note(const Graph& graph, bool failed, bool reachedCompiler);
  // Roughly the chance that it fails.
  double of(const Graph& graph) const;
  // Whether it has an operator that fails nearly always, in that dtype or in all.
  bool isHopeless(const Graph& graph) const;

 private:
  struct Tally {
    double failures = 0;
    double trials = 0;

    double share() const { return failures / trials; }
    bool hasOnlyFailed() const { return trials > 0 && failures == trials; }
    bool failsNearlyAlways() const { return failures >= 2 + 3 * (trials - failures); }
  };
  using Tallies = std::map<std::string, Tally, std::less<>>;

  // The record of each pair of an operator and a dtype that it has.
  std::vector<Tally> talliesOf(const Graph& graph) const;

  Tallies ofPair_;
  Tallies ofOperator_;
  // These two start from a few runs that went well, so that one early failure means little.
  Tally ofNewPairs_{0, 8};
  Tally ofProvenPrograms_{0, 8};
};

}  // namespace opdrift
