#include "fuzz/triage/known_entry.h"

#include <regex>

#include "core/backends/python/spec.h"
#include "core/base/error.h"
#include "core/ir/parse.h"
#include "core/ir/source.h"
#include "core/ops/attributes.h"
#include "core/ops/generic/operators.h"
#include "fuzz/report/prose.h"
#include "oracles/crash.h"
#include "oracles/known/learnt.h"

namespace opdrift {
namespace {

using Clauses = std::vector<std::string>;

// An error of less than this share of the value is one of precision, which stays about as large.
constexpr double kSubtleError = 0.01;
constexpr double kErrorMargin = 32;

// A report that was not reduced says nothing of what its fault needs, so only such calls match.
std::string exactCall(const Graph& graph, ValueId node) {
  const TensorType& type = graph[graph.operandIds(node)[0]].type;
  const std::string_view name = graph.operandName(node, 0);
  Clauses clauses{strCat(name, ".dtype == ", wordLiteral(info(type.dtype).name)),
                  strCat(name, ".rank == ", type.rank())};
  for (int axis = 0; axis < type.rank(); ++axis)
    clauses.push_back(strCat(name, ".size[", axis, "] == ", type.shape[axis]));
  return join(clauses, " and ");
}

// A trigger holds wherever the fault may show. An entry must also keep out of calls never tried.
std::string callsLike(Trigger trigger, const Graph& graph, ValueId node) {
  const Graph::Value& call = graph[node];
  Clauses clauses;
  if (trigger.hidesInIntegers && !trigger.needs.contains("backward")) {
    const auto need = trigger.needs.extract("dtype");
    Words floats;
    for (const DType dtype : kFloatTypes) {
      if (!need || !need.mapped().hiding.contains(std::string(info(dtype).torchName)))
        floats.emplace_back(info(dtype).name);
    }
    clauses.push_back("dtype in " + listLiteral(floats));
  }
  clauses.push_back(conditionOf(trigger, *call.op, true).text());
  const GenericOperator* generic = call.isGeneric() ? findGenericOperator(call.op->name) : nullptr;
  if (generic != nullptr && generic->overloads.size() > 1) {
    const std::string overload = "overload == " + wordLiteral(call.overload->overload);
    clauses.push_back(generic->own != nullptr ? strCat("(not generic or ", overload, ')')
                                              : overload);
  }
  // The reducer has dropped every attribute that it could.
  const Attributes& kept = graph.program()[node].node()->attributes;
  const std::unique_ptr<BoundOp> plain = call.op->make();
  for (const Field& field : plain->fields()) {
    const auto given = std::ranges::find(kept, field.name, &Attribute::name);
    if (!field.required && given != kept.end() && given->value != valueOf(field) &&
        !trigger.needs.contains(given->name))
      clauses.push_back(strCat("changed(", wordLiteral(field.name), ')'));
  }
  std::erase(clauses, "");
  return join(clauses, " and ");
}

std::string whenOf(const BugReport& record, const Graph& graph) {
  const ValueId node = record.finding.node;
  std::string when = record.isMinimal || graph.operandIds(node).empty()
                         ? callsLike(record.trigger, graph, node)
                         : exactCall(graph, node);
  for (const Variant& variant : record.variants) {
    if (variant.signature != record.key || variant.trigger.needs.empty() || when.empty()) continue;
    const Graph its(parseAnySize(variant.program));
    if (its[its.lastNode()].op->name != record.finding.op) continue;
    const std::string other = callsLike(variant.trigger, its, its.lastNode());
    if (when.find(other) == std::string::npos) when = strCat('(', when, ") or (", other, ')');
  }
  if (const Invalid invalid = graph.callOptionsOf(node).invalid; invalid != Invalid::no) {
    when = strCat("invalid == ", wordLiteral(kInvalidNames[static_cast<std::size_t>(invalid)]),
                  when.empty() ? "" : strCat(" and (", when, ')'));
  }
  return when;
}

std::string wrongValueOf(const Finding& finding) {
  const WorstElement& worst = *finding.worst;
  const double actual = finding.actual();
  if (std::isnan(actual)) return "isnan(actual)";
  if (std::isnan(worst.reference)) return "isnan(reference)";
  if (std::isinf(actual)) return "isinf(actual)";
  if (std::isinf(worst.reference)) return "isinf(reference)";
  // The same slip gives NaN where the operands hold one, or overflows where they are huge.
  constexpr std::string_view kNonFinite = "(isnan(actual) or isinf(actual))";
  constexpr std::string_view kExtreme = "'nan' in holds or 'infinite' in holds or 'huge' in holds";
  const double error = std::abs(actual - worst.reference);
  if (error >= kSubtleError * std::abs(worst.reference))
    return strCat("(not ", kNonFinite, " or ", kExtreme, ')');
  // An exact result has no bound to measure by.
  const std::string asSmall = worst.bound > 0
                                  ? strCat(std::ceil(kErrorMargin * worst.distance), " * bound")
                                  : strCat(kErrorMargin * error, " or error <= abs(reference) * ",
                                           kErrorMargin * error / std::abs(worst.reference));
  return strCat("(error <= ", asSmall, " or ", kNonFinite, " and (", kExtreme, "))");
}

// The longest part of the backend's own first line that holds no number, as sizes differ by call.
std::string wordsOf(const std::string& message) {
  static const std::regex kWords("[A-Za-z][ -/:-Z^-~]*[A-Za-z]");
  const std::string line = backendsWordsIn(message.substr(0, 300));
  std::string longest;
  for (std::sregex_iterator each(line.begin(), line.end(), kWords), end; each != end; ++each) {
    if (each->str().size() > longest.size()) longest = each->str();
  }
  return longest;
}

std::string symptomOf(const Finding& finding) {
  if (finding.worst) {
    const bool isOfIndices = finding.part == TensorRole::laterResult;
    return strCat(finding.detail == kSecondDetail ? "detail == 'second' and " : "",
                  finding.isInBackward()
                      ? ""
                      : (isOfIndices ? "part != 'result' and " : "part == 'result' and "),
                  wrongValueOf(finding));
  }
  const std::string words = wordsOf(finding.message);
  return finding.isCrashOrHang() || words.empty() ? "" : wordLiteral(words) + " in message";
}

std::string backendOf(const BugReport& record, std::string name) {
  if (record.backendFile.empty() || name != record.finding.backend) return name;
  return name.insert(std::min(name.find(':'), name.size()), ".py");
}

}  // namespace

std::vector<BugReport> sightingsOf(const BugReport& record) {
  std::vector<BugReport> sightings{record};
  for (const Variant& variant : record.variants) {
    const std::vector<std::string_view> parts = split(variant.signature, ':');
    if (variant.signature == record.key || parts.size() < 3 ||
        parts[0] != nameOf(record.finding.kind))
      continue;
    BugReport other = record;
    other.key = variant.signature;
    other.program = variant.program;
    other.trigger = variant.trigger;
    other.finding.op = parts[1];
    if (!record.finding.backend.starts_with(parts[2])) other.finding.backend = parts[2];
    other.finding.node = other.graph().lastNode();
    // Where a wrong value lay is stored only for the report's own program.
    const bool isDescribed = record.finding.endsRun() || variant.program == record.program;
    if (isDescribed && other.graph()[other.finding.node].op->name == parts[1])
      sightings.push_back(std::move(other));
  }
  return sightings;
}

nlohmann::ordered_json entryFor(const BugReport& record) {
  const Finding& finding = record.finding;
  const Graph graph = record.graph();
  require(finding.node >= 0 && graph[finding.node].op != nullptr &&
              graph[finding.node].op->name == finding.op,
          "no operator is known to be at fault in ", finding.signature(),
          ", so an entry would hide too much; use --baseline for it");
  Clauses backends{backendOf(record, finding.backend)};
  for (const std::string& other : finding.alsoWrong) {
    if (isLinkedBackend(other) ||
        std::ranges::count(python::builtInBackends(), other.substr(0, other.find(':'))) > 0)
      backends.push_back(other);
  }
  nlohmann::ordered_json entry{{"id", record.name},
                               {"op", finding.op},
                               {"kinds", {nameOf(finding.kind)}},
                               {"backends", backends}};
  if (const std::string when = whenOf(record, graph); !when.empty()) entry["when"] = when;
  if (const std::string symptom = symptomOf(finding); !symptom.empty()) entry["symptom"] = symptom;
  if (finding.isCrashOrHang())
    entry[finding.kind == FindingKind::hang ? "avoid" : "isolate"] = true;
  entry["cause"] = record.knownCause.empty() ? titleOf(record) + '.' : record.knownCause;
  if (!record.upstream.empty()) entry["upstream"] = record.upstream;
  // A witness that fails only now and then would turn the entry off.
  if (record.reproduced == record.attempts) entry["program"] = split(trim(record.program), '\n');
  return entry;
}

std::string withEntry(std::string_view text, const nlohmann::ordered_json& entry) {
  const std::string old = decodeText(text);
  const std::size_t count = parseKnownIssues(old).size();
  const std::string_view newline = old.find("\r\n") != std::string::npos ? "\r\n    " : "\n    ";
  const std::string lines = entry.dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
  const std::string added =
      strCat(newline, join(split(lines, '\n'), newline), count > 0 ? "," : "");
  // The list of issues is the file's first, but a comment before it may hold a bracket too.
  std::string refusal;
  std::size_t at = old.find('[');
  for (int tries = 0; at != std::string::npos && tries < 100; ++tries, at = old.find('[', at + 1)) {
    std::string changed = strCat(old.substr(0, at + 1), added, old.substr(at + 1));
    try {
      if (parseKnownIssues(changed).size() > count) return changed;
    } catch (const BadInput& error) {
      if (refusal.empty()) refusal = error.what();
    }
  }
  refuse("the entry does not fit in (", refusal,
         "); name a new file, as --known may be given twice");
}

KnownIssues acceptedIssues(std::vector<KnownIssue> issues) {
  for (KnownIssue& issue : issues) {
    issue.firstRelease = issue.lastRelease = {};
    for (std::string& backend : issue.backends) {
      if (const std::size_t at = backend.find(".py"); at != std::string::npos) backend.erase(at, 3);
    }
  }
  return {std::move(issues), "0"};
}

}  // namespace opdrift
