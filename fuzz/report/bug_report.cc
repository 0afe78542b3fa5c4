#include "fuzz/report/bug_report.h"

#include <nlohmann/json.hpp>

#include "core/ir/parse.h"
#include "core/reference/reference.h"
#include "fuzz/campaign/skip_list.h"
#include "oracles/crash.h"
#include "oracles/known/learnt.h"

namespace opdrift {

using nlohmann::json;

// What a report needs of a backend in Python, under the names that finding.json has.
struct StoredBackend {
  std::string name;
  std::string label;
  std::string device;
  bool exposes_intermediates = true;
  bool uses_torch = true;
  bool exports_model = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredBackend, name, label, device, exposes_intermediates,
                                   uses_torch, exports_model)

static void to_json(json& out, const BackendInfo& info) {
  out = StoredBackend{info.name,      info.label,       info.device, info.exposesIntermediates,
                      info.usesTorch, info.exportsModel};
}

static void from_json(const json& from, BackendInfo& info) {
  const auto stored = from.get<StoredBackend>();
  info = {.name = stored.name,
          .label = stored.label,
          .device = stored.device,
          .isLinked = false,
          .exposesIntermediates = stored.exposes_intermediates,
          .usesTorch = stored.uses_torch,
          .exportsModel = stored.exports_model};
}

// The first release had six backends in Python, and stored only their names.
static BackendInfo inFormat1(std::string_view name) {
  const std::map<std::string_view, std::string_view> labels{
      {"torch", "eager PyTorch"},       {"torchscript", "TorchScript"},
      {"compile", "torch.compile"},     {"onnxruntime", "ONNX Runtime"},
      {"command", "the ONNX compiler"}, {"jittor", "Jittor"}};
  const std::string_view stem = name.substr(0, name.find(':'));
  const bool isOnCuda = stem != name;
  return {
      .name = std::string(name),
      .label = strCat(labels.contains(stem) ? labels.at(stem) : stem, isOnCuda ? " (CUDA)" : ""),
      .device = isOnCuda ? "cuda" : "cpu",
      .isLinked = false,
      .exposesIntermediates = stem == "torch",
      .usesTorch = stem != "jittor",
      .exportsModel = stem == "onnxruntime" || stem == "command"};
}

bool BugReport::hasCppScript() const {
  const Graph whole = graph();
  // The other checks need torch.func or a decomposition.
  return backend().isLinked &&
         (!isGeneric(whole) || whole.callOptionsOf(finding.node).check <= CrossCheck::meta);
}

bool BugReport::overran() const { return finding.ending.cause == Ending::Cause::overrun; }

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

BackendInfo BugReport::backend(std::string_view name) const {
  if (isLinkedBackend(name)) return linkedInfo(name, name == "cuda" && finding.emulation);
  const auto found = std::ranges::find(pythons, name, &BackendInfo::name);
  return found != pythons.end() ? *found : inFormat1(name);
}

static bool isOrdinary(const Input& input) {
  const auto isUsual = [](double value) {
    return value == 0 || (std::abs(value) >= 0x1p-30 && std::abs(value) <= 0x1p14);
  };
  return input.type.elements() > 0 &&
         std::ranges::all_of(storedValues(input.contents, input.type), isUsual);
}

Severity severityOf(const BugReport& record) {
  const Finding& finding = record.finding;
  const Graph graph = record.graph();
  if (finding.node >= 0 && graph[finding.node].isInvalid) return Severity::onInvalidInput;
  if (finding.endsRun()) return finding.isCrashOrHang() ? Severity::crash : Severity::error;
  const bool isUsual = std::ranges::all_of(graph.program(), [](const Statement& statement) {
    const Input* input = statement.cotangent ? &*statement.cotangent : statement.input();
    return input == nullptr || isOrdinary(*input);
  });
  return isUsual ? Severity::wrongOnOrdinaryInput : Severity::wrongOnUnusualInput;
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
              {"python_backends", record.pythons},
              {"backend_file", record.backendFile},
              {"imports", record.imports},
              {"compiling_lines", record.compilingLines},
              {"running_lines", record.runningLines},
              {"other_values", record.otherValues},
              {"in_baseline", record.isInBaseline},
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
                   json.value("unwritten", false),
                   json.value("python_backends", std::vector<BackendInfo>{}),
                   json.value("backend_file", ""),
                   json.value("imports", std::vector<std::string>{}),
                   json.value("compiling_lines", ""),
                   json.value("running_lines", ""),
                   json.value("other_values", "")};
  record.isInBaseline = json.value("in_baseline", false);
  for (const auto& variant : json.at("variants")) {
    record.variants.push_back(
        {variant.at("signature"), variant.at("program"), triggerFromJson(variant.at("trigger"))});
  }
  require(record.finding.node < record.graph().size(), "its node is not in its program");
  return record;
}

}  // namespace opdrift
