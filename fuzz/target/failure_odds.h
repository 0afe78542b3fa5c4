// Learns which programs a compiler will refuse. They tell nothing, and one spoils a whole batch.
#pragma once

#include <map>
#include <set>

#include "oracles/known/issues.h"

namespace opdrift {

class FailureOdds {
 public:
  explicit FailureOdds(const KnownIssues& known) : known_(known) {}

  struct Refusal {
    ValueId node = -1;  // If the backend or the finding names one.
    // Otherwise it spoilt no batch, and counts only against its own calls.
    bool reachedCompiler = true;
  };

  void note(const Graph& graph, std::optional<Refusal> refusal);
  // Roughly the chance that it fails.
  double of(const Graph& graph) const;
  // Whether it has a call of a kind that fails nearly always.
  bool isHopeless(const Graph& graph) const;

  // Whether so many programs have been refused that the next should be safe ones.
  bool isOverBudget() const;
  // Whether every trait of its calls has been in a program that went through.
  bool isProven(const Graph& graph) const;
  const std::set<const OpDef*>& provenOperators() const { return provenOperators_; }

 private:
  struct Tally {
    double failures = 0;
    double trials = 0;

    double share() const { return failures / trials; }
    bool hasPassed() const { return failures < trials; }
    bool hasOnlyFailed() const { return trials > 0 && failures == trials; }
    bool failsNearlyAlways() const { return failures >= 2 + 3 * (trials - failures); }
  };

  // A node, as all that a compiler may refuse it for: its operator, alone and with each of its
  // dtype, its rank, its modes, and the known errors whose condition it meets.
  struct Call {
    ValueId node;
    std::string withDType;
    std::vector<std::string> traits;
  };

  std::vector<Call> callsIn(const Graph& graph) const;
  Tally tallyOf(const std::string& trait) const;
  bool isSuspect(const Call& call) const;

  const KnownIssues& known_;
  std::map<std::string, Tally> ofTrait_;
  std::set<std::vector<std::string>> compiled_;  // The traits of each call that has gone through.
  std::set<const OpDef*> provenOperators_;
  Tally ofAllPrograms_;
  // These two start from a few runs that went well, so that one early failure means little.
  Tally ofNewCalls_{0, 8};
  Tally ofProvenPrograms_{0, 8};
};

}  // namespace opdrift
