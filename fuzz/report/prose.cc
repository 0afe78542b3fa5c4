#include "fuzz/report/prose.h"

#include <algorithm>

#include "core/ir/print.h"
#include "fuzz/report/check.h"

namespace opdrift {
namespace {

constexpr Index kLargeOperand = 12;

std::string listOf(std::vector<std::string> items, std::string_view conjunction) {
  if (items.size() < 2) return join(items, "");
  const std::string last = items.back();
  items.pop_back();
  return strCat(join(items, ", "), ' ', conjunction, ' ', last);
}

std::string listOf(const std::set<std::string>& items, std::string_view conjunction) {
  return listOf(std::vector(items.begin(), items.end()), conjunction);
}

std::string inPython(const std::string& value) {
  if (value == "true") return "True";
  return value == "false" ? "False" : value;
}

std::string callOptionsInWords(const std::string& callOptions) {
  if (callOptions == "inplace") return "the in-place form";
  if (callOptions == "detached") return "a write in place through `detach()`";
  if (callOptions == "out") return "`out=`";
  if (callOptions == "backward") return "the backward operator itself";
  if (callOptions == "invalid gradient") return "an upstream gradient of the wrong shape";
  return callOptions == "invalid saved" ? "a saved result of the wrong shape" : callOptions;
}

std::string checkInWords(const BugReport& record, const std::string& check) {
  if (check == "decomposition") return "its decomposition";
  if (check == "meta" || check == "vmap") return check == "meta" ? "the meta device" : "`vmap`";
  // The fault may have been traced to another mode than the program asks for.
  std::vector<std::string_view> modes;
  for (const Transform mode : genericCheckFor(record, record.graph()).modes)
    modes.insert(modes.begin(), mode == Transform::forward ? "forward" : "reverse");
  return join(modes, " over ") + " mode";
}

// Says what one need is about, in the names of the program.
class Wording {
 public:
  explicit Wording(const BugReport& record)
      : record_(record), graph_(record.graph()), node_(record.finding.node) {}

  bool hasCulprit() const { return node_ >= 0 && graph_[node_].op != nullptr; }
  // A generic result has no known type, so in a sequence it is that of the input behind it.
  const TensorType& selfType() const {
    ValueId id = graph_.operandIds(node_)[0];
    while (graph_[id].isGeneric()) id = graph_.operandIds(id)[0];
    return graph_[id].type;
  }
  bool isLarge() const {
    return hasCulprit() && record_.isMinimal && selfType().elements() > kLargeOperand;
  }

  // The operands' dtypes, if they are promoted.
  std::string mixedDTypes() const {
    const std::vector<ValueId>& operands = graph_.operandIds(node_);
    if (operands.size() < 2 || graph_[node_].op->roleOf(1) != Role::promoted) return {};
    const DType other = graph_[operands[1]].type.dtype;
    if (other == selfType().dtype) return {};
    return strCat("operands of ", info(selfType().dtype).torchName, " and ", info(other).torchName);
  }

  std::vector<std::string> otherAttributes() const {
    std::vector<std::string> settings;
    for (const Attribute& attribute : graph_.program()[node_].node()->attributes) {
      if (!record_.trigger.needs.contains(attribute.name))
        settings.push_back(setting(attribute.name, {}));
    }
    return settings;
  }

  // A few words for the title.
  std::string brief(const std::string& aspect, const RequiredProperty& need) const {
    const bool isUsual = need.value == "contiguous" || need.value == "default" ||
                         aspect == "backward" || aspect == "operands" || aspect == "ask";
    if (isUsual) return {};
    // The result's layout says as much.
    const bool isSaid =
        need.value == "out" && record_.trigger.needs.contains("layout of the result");
    if (aspect == "emptiness") return "an empty operand";
    if (aspect == "threads") return need.value == "one" ? "" : "several threads";
    if (aspect == "check") return need.value == "none" ? "" : checkInWords(record_, need.value);
    if (aspect == "wrappers") return need.value == "none" ? "" : need.value + " operands";
    if (aspect == "within") return need.value == "nothing" ? "" : "a " + need.value;
    if (aspect == "way") return isSaid ? "" : callOptionsInWords(need.value);
    if (aspect == "dtype")
      return need.showing.size() < 3 ? listOf(showing(aspect, need), "or") : "";
    if (aspect.starts_with("layout")) {
      const bool any =
          need.hiding == std::set<std::string>{"contiguous", "offset"} && need.showing.size() > 1;
      return strCat(any ? "non-contiguous" : need.value, ' ', role(aspect));
    }
    if (aspect.starts_with("values"))
      return strCat(listOf(need.showing, "or"), " in the ", role(aspect));
    const bool isGiven = std::ranges::count(graph_.program()[node_].node()->attributes, aspect,
                                            &Attribute::name) > 0;
    return isGiven ? setting(aspect, need) : "";
  }

  std::string sentence(const std::string& aspect, const RequiredProperty& need) const {
    if (aspect == "backward") return "The backward pass. Forward alone is fine.";
    if (aspect == "ask") return "Repeated calls.";
    if (aspect == "check") return strCat("A check of ", checkInWords(record_, need.value), '.');
    if (aspect == "wrappers")
      return strCat("Operands that are ", need.value == "none" ? "plain" : need.value, '.');
    if (aspect == "emptiness")
      return "An empty operand. With a length of 1 for each 0, it is fine.";
    if (aspect == "threads") return "Several threads. On one it is fine.";
    if (aspect == "within") return strCat("A ", need.value, " round the call.");
    if (aspect == "way") return strCat("A call with ", callOptionsInWords(need.value), '.');
    if (aspect == "operands")
      return strCat("The ", graph_.operandName(node_, std::ssize(graph_.operandIds(node_)) - 1),
                    ". Without it, it is fine.");
    if (aspect.starts_with("values"))
      return strCat("The values of the ", role(aspect), ": it shows with ",
                    listOf(need.showing, "and"), ", and not with ", listOf(need.hiding, "or"), '.');
    if (aspect == "dtype" || aspect.starts_with("layout")) {
      return strCat(aspect == "dtype" ? "The dtype" : strCat("The layout of the ", role(aspect)),
                    ": it shows with ", listOf(showing(aspect, need), "and"), ", and not with ",
                    listOf(need.hiding, "or"), '.');
    }
    return strCat(setting(aspect, need), ". With ",
                  need.hiding.contains("default")
                      ? "the default"
                      : strCat('`', inPython(*need.hiding.begin()), '`'),
                  " it is fine.");
  }

 private:
  // A trigger has the dtype that the call computes in, which need not be that of an integer input.
  std::set<std::string> showing(const std::string& aspect, const RequiredProperty& need) const {
    std::set<std::string> values = need.showing;
    if (aspect != "dtype" || isFloat(selfType().dtype) || !mixedDTypes().empty()) return values;
    values.erase(need.value);
    values.emplace(info(selfType().dtype).torchName);
    return values;
  }

  std::string role(const std::string& aspect) const {
    if (aspect.ends_with("result"))
      return graph_.callOptionsOf(node_).via == CallVariant::out
                 ? "`out=` tensor"
                 : (graph_[node_].op->laterResults.empty()
                        ? "saved result"
                        : strCat(graph_[node_].op->laterResults[0].name));
    if (aspect.ends_with("cotangent")) return "upstream gradient";
    const std::string_view name = operandIn(aspect, *graph_[node_].op);
    return graph_[node_].isGeneric() ? strCat("argument `", name, '`') : std::string(name);
  }

  std::string setting(const std::string& aspect, const RequiredProperty& need) const {
    const Attributes& attributes = graph_.program()[node_].node()->attributes;
    const auto found = std::ranges::find(attributes, aspect, &Attribute::name);
    const std::string value = found != attributes.end() ? print(found->value) : need.value;
    return strCat('`', aspect, '=', inPython(value), '`');
  }

  const BugReport& record_;
  Graph graph_;
  ValueId node_;
};

std::string symptomOf(const BugReport& record) {
  const Finding& finding = record.finding;
  const std::string_view pass = finding.isInBackward() ? "backward " : "";
  if (record.overran()) return strCat(pass, "writes out of bounds");
  if (record.overwrote()) return strCat(pass, "changes its operand");
  if (record.strayed() || (finding.worst && record.script.diesOfSignal))
    return strCat(pass, "makes an invalid memory access");
  if (finding.kind == FindingKind::race) return strCat(pass, "has a race");
  if (finding.kind == FindingKind::crash) return strCat(pass, "crashes");
  if (finding.kind == FindingKind::hang) return strCat(pass, "hangs");
  if (finding.kind == FindingKind::error) return strCat(pass, "raises on valid input");
  if (finding.part == TensorRole::laterResult)
    return strCat("returns wrong ",
                  record.graph()[finding.node].op->laterResults.at(finding.operand).name);
  std::string_view what = finding.kind == FindingKind::output ? "result" : nameOf(finding.kind);
  if (finding.detail == kSecondDetail) what = "second derivative";
  if (!finding.worst) return strCat("gives a ", what, " of the wrong shape or dtype");
  if (finding.worst->evidence.equalInputElement) return "gives equal inputs different gradients";
  if (std::isnan(finding.worst->reference)) return strCat("drops a NaN from its ", what);
  return strCat("gives a ", std::isnan(finding.actual()) ? "NaN " : "wrong ", what);
}

}  // namespace

std::string deviceOf(const BugReport& record) {
  const Finding& finding = record.finding;
  if (finding.detail == kExporterStage) return "ONNX export";
  if (finding.detail == kEagerStage) return "eager PyTorch";
  std::vector<std::string> labels{record.backend().label};
  for (const std::string& backend : finding.alsoWrong)
    labels.push_back(record.backend(backend).label);
  return listOf(labels, "and");
}

std::string titleOf(const BugReport& record) {
  const Finding& finding = record.finding;
  if (finding.kind == FindingKind::leak)
    return strCat('`', finding.detail.empty() ? finding.op : finding.detail,
                  "` changes a reference count with each call");
  const Wording wording(record);
  std::vector<std::string> conditions;
  if (const Graph graph = record.graph(); !record.backend().isLinked && graph.nodeCount() > 1) {
    std::vector<std::string> calls;
    for (ValueId id = 0; id < graph.size(); ++id) {
      if (graph[id].op != nullptr)
        calls.push_back(strCat('`', graph[id].op->name, graph.isInPlace(id) ? "_`" : "`"));
    }
    return strCat("A graph of ", listOf(calls, "and"), ' ', symptomOf(record), " on ",
                  deviceOf(record));
  }
  for (const auto& [aspect, need] : record.trigger.needs) {
    if (std::string words = wording.brief(aspect, need); !words.empty())
      conditions.push_back(std::move(words));
  }
  if (wording.hasCulprit() && record.isMinimal && !wording.mixedDTypes().empty())
    conditions.push_back(wording.mixedDTypes());
  if (wording.hasCulprit() &&
      ((conditions.empty() && wording.selfType().elements() != 1) || wording.isLarge())) {
    conditions.push_back(strCat("an input of shape ", wording.selfType().shape));
  }
  // An attribute that cannot be left out is no need, but the fault often turns on its value.
  if (wording.hasCulprit() && conditions.size() == 1) {
    for (std::string& words : wording.otherAttributes())
      conditions.insert(conditions.end() - 1, std::move(words));
  }
  return strCat('`', record.finding.op, "` ", symptomOf(record), " on ", deviceOf(record),
                conditions.empty() ? "" : " with ", listOf(conditions, "and"));
}

std::vector<std::string> describeTrigger(const BugReport& record) {
  const Wording wording(record);
  std::vector<std::string> sentences;
  if (!record.isMinimal) return {"Not known: the program could not be reduced to the end."};
  if (record.finding.kind == FindingKind::leak && record.finding.op == "reshape" &&
      !record.finding.detail.empty())
    return {"Repeated calls. The tensor is only there to be asked."};
  sentences.reserve(record.trigger.needs.size());
  for (const auto& [aspect, need] : record.trigger.needs)
    sentences.push_back(wording.sentence(aspect, need));
  if (!record.otherValues.empty())
    sentences.emplace_back("A second run of what was compiled, on other values than the first.");
  if (!wording.hasCulprit()) return sentences;
  if (const std::vector<std::string> others = wording.otherAttributes(); !others.empty()) {
    sentences.push_back(
        strCat(listOf(others, "and"), ", for which no simpler value was found that shows it."));
  }
  if (!wording.mixedDTypes().empty())
    sentences.push_back(
        strCat("It was found with ", wording.mixedDTypes(), ". Giving both one dtype hid it."));
  if (wording.selfType().elements() > 1)
    sentences.push_back(strCat("No smaller input than ", wording.selfType().shape,
                               " was found to show it with these arguments."));
  if (!record.trigger.needs.contains("dtype") && record.finding.against != Against::differences)
    sentences.emplace_back(
        "It shows in every other dtype that was tried, and that the operator and these values "
        "allow.");
  return sentences;
}

std::string describeFlakiness(const BugReport& record) {
  if (record.reproduced == record.attempts) return {};
  return strCat("reproduced in ", record.reproduced, " of ", record.attempts, " runs");
}

}  // namespace opdrift
