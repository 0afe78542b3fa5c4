#include "fuzz/campaign/steering.h"

#include <algorithm>

#include "fuzz/campaign/json_file.h"
#include "oracles/crash.h"

namespace opdrift {

using nlohmann::json;

// Each sighting of a crash costs a worker, and one of a hang costs seconds as well.
constexpr int kMostFatalInvestigations = 3;
constexpr int kMostInvestigations = 8;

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
      detour = {from.at("op"),      from.at("fatal"), from.at("backward"),
                from.at("pending"), from.at("total"), from.at("investigations"),
                from.at("repeats")};
      for (const json& trigger : from.at("triggers"))
        detour.triggers.push_back(triggerFromJson(trigger));
    }
    return steering;
  });
}

void Steering::save(const CampaignFolder& folder) const {
  json all = json::object();
  for (const auto& [key, detour] : detours_) {
    all[key] = {{"op", detour.op},
                {"fatal", detour.fatal},
                {"backward", detour.backward},
                {"pending", detour.pending},
                {"total", detour.total},
                {"investigations", detour.investigations},
                {"repeats", detour.repeats},
                {"triggers", json::array()}};
    for (const Trigger& trigger : detour.triggers) all[key]["triggers"].push_back(toJson(trigger));
  }
  writeFile(folder.steering(), formatJson(all));
}

bool Steering::Detour::covers(const Graph& graph, ValueId id) const {
  // A trigger says nothing of another operator that merely calls this one.
  const bool isOwnNode = id >= 0 && graph[id].op != nullptr && graph[id].op->name == op;
  return total || std::ranges::any_of(triggers, [&](const Trigger& trigger) {
           return !isOwnNode || trigger.covers(graph, id);
         });
}

bool Steering::avoids(const Graph& graph) const {
  for (const auto& [key, detour] : detours_) {
    for (ValueId id = 0; detour.fatal && id < graph.size(); ++id) {
      if (graph[id].op == nullptr || graph[id].op->name != detour.op) continue;
      const std::string_view detail =
          detailAt(graph, id, detour.backward ? Phase::backward : Phase::forward);
      if (detail.empty() ? key.find(":invalid") != std::string::npos : !key.ends_with(detail))
        continue;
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
  return found != detours_.end() ? found->second.investigations + found->second.repeats : 0;
}

Steering::Detour& Steering::detourFor(const Finding& finding) {
  Detour& detour = detours_.try_emplace(keyOf(finding), Detour{finding.op, finding.isFatal(), true})
                       .first->second;
  detour.backward = detour.backward && finding.isInBackward();
  return detour;
}

void Steering::noteSighting(const Finding& finding) { detourFor(finding).pending = true; }

void Steering::noteRepeat(const Finding& finding) {
  Detour& detour = detourFor(finding);
  detour.pending = false;
  ++detour.repeats;
}

void Steering::noteInvestigation(const Finding& finding, const std::optional<Trigger>& trigger) {
  Detour& detour = detourFor(finding);
  detour.pending = false;
  if (trigger) detour.triggers.push_back(*trigger);
  const int most = detour.fatal ? kMostFatalInvestigations : kMostInvestigations;
  detour.total = ++detour.investigations >= most || (!finding.known.empty() && !detour.fatal);
}

}  // namespace opdrift
