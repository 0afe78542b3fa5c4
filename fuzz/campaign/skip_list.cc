#include "fuzz/campaign/skip_list.h"

#include <algorithm>

#include "fuzz/engine/json_file.h"
#include "oracles/crash.h"

namespace opdrift {

using nlohmann::json;

// Each crash costs a worker, and each hang costs seconds as well.
constexpr int kMaxFatalInvestigations = 3;
constexpr int kMaxInvestigations = 8;
constexpr std::chrono::seconds kFirstMuting(60);

std::string keyOf(const Finding& finding) {
  return finding.known.empty() ? finding.signature() : "known " + finding.known;
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RequiredProperty, value, showing, hiding, isolated)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Trigger, needs, elements, hidesInIntegers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredSkipRule, op, fatal, backward, detail, pending, muted,
                                   answers)

json toJson(const Trigger& trigger) { return trigger; }
Trigger triggerFromJson(const json& json) { return json.get<Trigger>(); }

SkipList SkipList::load(const CampaignFolder& folder) {
  if (!fs::exists(folder.skipList())) return {};
  return readJson(folder.skipList(), [](const json& all) {
    SkipList skipList;
    for (const auto& item : all.items()) {
      const json& from = item.value();
      SkipRule& skipRule = skipList.skipRules_[item.key()];
      skipRule = {from.get<StoredSkipRule>()};
      for (const std::string text : from.at("when"))
        skipRule.triggers.push_back(text.empty() ? Condition()
                                                 : Condition(text, findOperator(skipRule.op)));
    }
    return skipList;
  });
}

void SkipList::save(const CampaignFolder& folder) const {
  json all = json::object();
  for (const auto& [key, skipRule] : skipRules_) {
    all[key] = static_cast<const StoredSkipRule&>(skipRule);
    all[key]["when"] = json::array();
    for (const Condition& trigger : skipRule.triggers) all[key]["when"].push_back(trigger.text());
  }
  writeFile(folder.skipList(), formatJson(all));
}

bool SkipList::SkipRule::covers(const Graph& graph, ValueId id) const {
  // A trigger says nothing of another operator that merely calls this one.
  const bool isOwnNode = id >= 0 && graph[id].op != nullptr && graph[id].op->name == op;
  return muted || std::ranges::any_of(triggers, [&](const Condition& trigger) {
           return !isOwnNode || trigger.mayHold({graph, id});
         });
}

bool SkipList::avoids(const Graph& graph) const {
  for (const auto& [key, skipRule] : skipRules_) {
    for (ValueId id = 0; skipRule.fatal && id < graph.size(); ++id) {
      if (graph[id].op == nullptr || graph[id].op->name != skipRule.op) continue;
      const std::string_view detail =
          detailAt(graph, id, skipRule.backward ? Phase::backward : Phase::forward);
      if (detail != skipRule.detail) continue;
      if (detail.empty() && skipRule.backward && !graph.reachedByBackward()[id]) continue;
      if (skipRule.pending || skipRule.covers(graph, id)) return true;
    }
  }
  return false;
}

bool SkipList::explains(const Finding& finding, const Graph& graph) const {
  const auto found = skipRules_.find(keyOf(finding));
  return found != skipRules_.end() && found->second.covers(graph, finding.node);
}

int SkipList::timesAnswered(const Finding& finding) const {
  const auto found = skipRules_.find(keyOf(finding));
  return found != skipRules_.end() ? found->second.answers : 0;
}

SkipList::SkipRule& SkipList::skipRuleFor(const Finding& finding) {
  const bool isInvalid =
      finding.detail == kInvalidDetail || finding.detail == kInvalidBackwardDetail;
  const SkipRule fresh{{finding.op, finding.isFatal(), true, isInvalid ? finding.detail : ""}};
  SkipRule& skipRule = skipRules_.try_emplace(keyOf(finding), fresh).first->second;
  skipRule.backward = skipRule.backward && finding.isInBackward();
  return skipRule;
}

void SkipList::notePendingFinding(const Finding& finding) { skipRuleFor(finding).pending = true; }

void SkipList::noteRepeat(const Finding& finding) {
  SkipRule& skipRule = skipRuleFor(finding);
  skipRule.pending = false;
  ++skipRule.answers;
}

void SkipList::noteInvestigation(const Finding& finding, const std::optional<Condition>& trigger) {
  SkipRule& skipRule = skipRuleFor(finding);
  skipRule.pending = false;
  ++skipRule.answers;
  if (trigger) skipRule.triggers.push_back(*trigger);
  // One report is enough for a known issue, which workers go on counting.
  if (!finding.known.empty() && !skipRule.fatal) skipRule.muted = true;
  if (skipRule.muted ||
      ++skipRule.investigations < (skipRule.fatal ? kMaxFatalInvestigations : kMaxInvestigations))
    return;
  skipRule.muted = true;
  skipRule.mutedUntil = Clock::now() + kFirstMuting * (1 << std::min(skipRule.mutings++, 6));
}

bool SkipList::unmute(Clock::time_point now) {
  bool changes = false;
  for (auto& [key, skipRule] : skipRules_) {
    if (!skipRule.muted || now < skipRule.mutedUntil) continue;
    skipRule.muted = false;
    changes = true;
  }
  return changes;
}

}  // namespace opdrift
