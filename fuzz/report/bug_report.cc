#include "fuzz/report/bug_report.h"

#include <nlohmann/json.hpp>

#include "core/ir/parse.h"
#include "core/reference/reference.h"
#include "fuzz/campaign/skip_list.h"
#include "oracles/crash.h"
#include "oracles/known/learnt.h"

namespace opdrift {

using nlohmann::json;

bool BugReport::overran() const {
  return finding.kind == FindingKind::crash && finding.message.ends_with(kOverrunMessage);
}

bool BugReport::overwrote() const { return finding.detail == kOverwriteDetail; }

bool BugReport::strayed() const {
  return overran() || (finding.isEmulated() && finding.emulation->isStrayAccess);
}

Graph BugReport::graph() const { return Graph(parseAnySize(program)); }

Condition BugReport::when(bool andAsLarge) const {
  const Graph whole = graph();
  const OpDef* op = finding.node >= 0 ? whole[finding.node].op : nullptr;
  return op != nullptr && op->name == finding.op ? conditionOf(trigger, *op, andAsLarge)
                                                 : Condition();
}

std::optional<Target> BugReport::target() const {
  std::optional<Target> target = parseTarget(finding.backend);
  if (target) target->command = command;
  return target;
}

const KnownIssue* matchStored(const KnownIssues& known, Finding finding, const Graph& graph) {
  Trace trace = runReference(graph, startingTrace(graph.program()));
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (const Input* input = graph.program()[id].input())
      trace[id].layout = classify(input->contents.layout, input->type.shape);
  }
  known.match(finding, graph, &trace);
  return known.find(finding.known, finding.backend);
}

json toJson(const BugReport& record) {
  const Graph graph = record.graph();
  json out = toJson(record.finding);
  out.update({{"format", kCampaignFormat},
              {"key", record.key},
              {"program", record.program},
              {"original", record.original},
              {"trigger", toJson(record.trigger)},
              {"variants", json::array()},
              {"inner_keys", record.innerKeys},
              {"reproduced", record.reproduced},
              {"attempts", record.attempts},
              {"minimal", record.isMinimal},
              {"reduction_seconds", record.reductionSeconds},
              {"nodes", graph.nodeCount()},
              {"elements", graph.elements()},
              {"script", record.script.sentence()},
              {"script_trial", toJson(record.script)},
              {"when", record.when().text()},
              {"unwritten", record.isUnwritten},
              {"known_cause", record.knownCause},
              {"upstream", record.upstream},
              {"command", record.command},
              {"bisection", record.bisection},
              {"environment", json::array()}});
  for (const auto& [label, text] : record.environment)
    out["environment"].push_back(json::array({label, text}));
  for (const Variant& variant : record.variants) {
    out["variants"].push_back({{"signature", variant.signature},
                               {"program", variant.program},
                               {"trigger", toJson(variant.trigger)}});
  }
  return out;
}

BugReport reportFromJson(const json& json) {
  require(json.at("format") == kCampaignFormat, "it is in format ", json.at("format").dump(),
          ", and this opdrift reads format ", kCampaignFormat);
  BugReport record{"",
                   json.at("key"),
                   findingFromJson(json),
                   json.at("program"),
                   json.at("original"),
                   triggerFromJson(json.at("trigger")),
                   {},
                   json.at("inner_keys"),
                   json.at("reproduced"),
                   json.at("attempts"),
                   json.at("minimal"),
                   json.at("reduction_seconds"),
                   scriptTrialIn(json),
                   json.at("known_cause"),
                   json.at("upstream"),
                   json.at("environment"),
                   json.value("command", std::vector<std::string>{}),
                   json.value("bisection", ""),
                   json.value("unwritten", false)};
  for (const auto& variant : json.at("variants")) {
    record.variants.push_back(
        {variant.at("signature"), variant.at("program"), triggerFromJson(variant.at("trigger"))});
  }
  require(record.finding.node < record.graph().size(), "its node is not in its program");
  return record;
}

}  // namespace opdrift
