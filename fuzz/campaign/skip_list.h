// What workers know of the faults that are already reported, so that one which fires often does not
// starve the rest.
#pragma once

#include <chrono>

#include "core/reduce/trigger.h"
#include "fuzz/campaign/folder.h"
#include "oracles/known/condition.h"

namespace opdrift {

// What workers read of a rule beside its triggers, under the names that the file has.
struct StoredSkipRule {
  std::string op;
  bool fatal = false;
  bool backward = false;
  std::string detail;  // Of an invalid call.
  bool pending = false;
  bool muted = false;
  int answers = 0;
};

class SkipList {
 public:
  using Clock = std::chrono::steady_clock;

  // For a worker. Each run of a campaign starts anew, from the findings that it then holds.
  static SkipList load(const CampaignFolder& folder);
  void save(const CampaignFolder& folder) const;

  // Whether running this graph would probably end the worker, for a reason that is already
  // reported.
  bool avoids(const Graph& graph) const;
  // Whether this finding is already reported.
  bool explains(const Finding& finding, const Graph& graph) const;
  int timesAnswered(const Finding& finding) const;

  // Until a fatal finding has been reduced, its whole operator is avoided.
  void notePendingFinding(const Finding& finding);
  void noteRepeat(const Finding& finding);
  // `trigger` is absent if the finding could not be narrowed down.
  void noteInvestigation(const Finding& finding, const std::optional<Condition>& trigger);
  // A signature that keeps getting past its triggers is muted, but only for a while. Returns
  // whether any is heard again.
  bool unmute(Clock::time_point now);

 private:
  struct SkipRule : StoredSkipRule {
    std::vector<Condition> triggers;
    // Only the supervisor has these.
    int investigations = 0;
    int mutings = 0;
    Clock::time_point mutedUntil = Clock::time_point::max();

    bool covers(const Graph& graph, ValueId id) const;
  };

  SkipRule& skipRuleFor(const Finding& finding);

  std::map<std::string, SkipRule> skipRules_;
};

// Equal for findings that are the same fault as far as a signature can tell.
std::string keyOf(const Finding& finding);

nlohmann::json toJson(const Trigger& trigger);
Trigger triggerFromJson(const nlohmann::json& json);

}  // namespace opdrift
