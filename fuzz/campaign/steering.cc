#include "fuzz/campaign/steering.h"

#include <algorithm>

#include "fuzz/campaign/json_file.h"
#include "oracles/crash.h"

namespace opdrift {

using nlohmann::json;

// Each sighting of a crash costs a worker, and one of a hang costs seconds as well.
constexpr int kMostFatalInvestigations = 3;
constexpr int kMostInvestigations = 8;
constexpr std::chrono::seconds kFirstMuting(60);

std::string keyOf(const Finding& finding) {
  return finding.known.empty() ? finding.signature() : "known " + finding.known;
}

json toJson(const Trigger& trigger) {
  json needs = json::object();
  for (const auto& [aspect, need] : trigger.needs) {
    needs[aspect] = {{"value", need.value},
                     {"showing", need.showing},
                     {"hiding", need.hiding},
                     {"isolated", need.isolated}};
  }
  return {{"needs", needs}, {"elements", trigger.elements}};
}

Trigger triggerFromJson(const json& json) {
  Trigger trigger{{}, json.at("elements")};
  for (const auto& item : json.at("needs").items()) {
    const auto& need = item.value();
    trigger.needs[item.key()] = {need.at("value"), need.at("showing"), need.at("hiding"),
                                 need.at("isolated")};
  }
  return trigger;
}

Steering Steering::load(const CampaignFolder& folder) {
  if (!fs::exists(folder.steering())) return {};
  return readJson(folder.steering(), [](const json& all) {
    Steering steering;
    for (const auto& item : all.items()) {
      const json& from = item.value();
      Detour& detour = steering.detours_[item.key()];
      detour = {from.at("op"),      from.at("fatal"), from.at("backward"), from.at("detail"),
                from.at("pending"), from.at("muted"), from.at("answers")};
      for (const std::string text : from.at("when"))
        detour.triggers.push_back(text.empty() ? Condition()
                                               : Condition(text, findOperator(detour.op)));
    }
    return steering;
  });
}

void Steering::save(const CampaignFolder& folder) const {
  json all = json::object();
  for (const auto& [key, detour] : detours_) {
    all[key] = {
        {"op", detour.op},           {"fatal", detour.fatal},     {"backward", detour.backward},
        {"detail", detour.detail},   {"pending", detour.pending}, {"muted", detour.isMuted},
        {"answers", detour.answers}, {"when", json::array()}};
    for (const Condition& trigger : detour.triggers) all[key]["when"].push_back(trigger.text());
  }
  writeFile(folder.steering(), formatJson(all));
}

bool Steering::Detour::covers(const Graph& graph, ValueId id) const {
  // A trigger says nothing of another operator that merely calls this one.
  const bool isOwnNode = id >= 0 && graph[id].op != nullptr && graph[id].op->name == op;
  return isMuted || std::ranges::any_of(triggers, [&](const Condition& trigger) {
           return !isOwnNode || trigger.mayHold({graph, id});
         });
}

bool Steering::avoids(const Graph& graph) const {
  for (const auto& [key, detour] : detours_) {
    for (ValueId id = 0; detour.fatal && id < graph.size(); ++id) {
      if (graph[id].op == nullptr || graph[id].op->name != detour.op) continue;
      const std::string_view detail =
          detailAt(graph, id, detour.backward ? Phase::backward : Phase::forward);
      if (detail != detour.detail) continue;
      if (detail.empty() && detour.backward && !graph.reachedByBackward()[id]) continue;
      if (detour.pending || detour.covers(graph, id)) return true;
    }
  }
  return false;
}

bool Steering::explains(const Finding& finding, const Graph& graph) const {
  const auto found = detours_.find(keyOf(finding));
  return found != detours_.end() && found->second.covers(graph, finding.node);
}

int Steering::timesAnswered(const Finding& finding) const {
  const auto found = detours_.find(keyOf(finding));
  return found != detours_.end() ? found->second.answers : 0;
}

Steering::Detour& Steering::detourFor(const Finding& finding) {
  const bool isInvalid =
      finding.detail == kInvalidDetail || finding.detail == kInvalidBackwardDetail;
  const Detour fresh{finding.op, finding.isFatal(), true, isInvalid ? finding.detail : ""};
  Detour& detour = detours_.try_emplace(keyOf(finding), fresh).first->second;
  detour.backward = detour.backward && finding.isInBackward();
  return detour;
}

void Steering::noteSighting(const Finding& finding) { detourFor(finding).pending = true; }

void Steering::noteRepeat(const Finding& finding) {
  Detour& detour = detourFor(finding);
  detour.pending = false;
  ++detour.answers;
}

void Steering::noteInvestigation(const Finding& finding, const std::optional<Condition>& trigger) {
  Detour& detour = detourFor(finding);
  detour.pending = false;
  ++detour.answers;
  if (trigger) detour.triggers.push_back(*trigger);
  // One case is enough for a known issue, which workers go on counting.
  if (!finding.known.empty() && !detour.fatal) detour.isMuted = true;
  if (detour.isMuted ||
      ++detour.investigations < (detour.fatal ? kMostFatalInvestigations : kMostInvestigations))
    return;
  detour.isMuted = true;
  detour.mutedUntil = Clock::now() + kFirstMuting * (1 << std::min(detour.mutings++, 6));
}

bool Steering::unmute(Clock::time_point now) {
  bool changes = false;
  for (auto& [key, detour] : detours_) {
    if (!detour.isMuted || now < detour.mutedUntil) continue;
    detour.isMuted = false;
    changes = true;
  }
  return changes;
}

}  // namespace opdrift
