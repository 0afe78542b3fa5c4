// Reads a file of known issues.

#include <set>

#include "core/ir/parse.h"
#include "core/ir/scanner.h"
#include "core/ir/source.h"
#include "core/ops/generic/operators.h"
#include "oracles/known/format1.h"
#include "oracles/known/issues.h"
#include "oracles/known/json_fields.h"

namespace opdrift {
namespace {

using namespace fields;

constexpr int kKnownFormat = 2;
constexpr int kDeepestNesting = 16;

Condition conditionIn(const char* key, const std::string& source, const OpDef& op) {
  try {
    return {source, op};
  } catch (const BadInput& error) {
    refuse('"', key, "\": ", error.what());
  }
}

ConditionTexts conditionsOf(const json& entry, const OpDef& op, int format) {
  Words keys{"id",   "op",    "kinds", "backends", "first_release", "last_release",
             "when", "avoid", "cause", "program",  "upstream",      "kernels"};
  for (const char* key : {"symptom", "isolate", "disputed"}) {
    require(format > 1 || !entry.contains(key), '"', key, R"(" needs "format": 2)");
    keys.emplace_back(key);
  }
  checkKeys(entry, "an issue", keys);
  if (format > 1) return {text(entry, "when"), text(entry, "symptom")};
  require(!entry.value("when", json()).is_string(),
          "a condition as text needs \"format\": ", kKnownFormat);
  return migrateWhen(entry.value("when", json::object()), op);
}

Handling handlingOf(const json& entry) {
  require(!flag(entry, "avoid") || !flag(entry, "isolate"),
          R"(give "avoid" or "isolate", and not both)");
  if (flag(entry, "isolate")) return Handling::isolate;
  return flag(entry, "avoid") ? Handling::avoid : Handling::run;
}

KnownIssue readIssue(const json& entry, std::string_view name, int format) {
  if (name.starts_with(kGenericPrefix)) name.remove_prefix(kGenericPrefix.size());
  const OpDef& op = findOperator(name);
  const ConditionTexts texts = conditionsOf(entry, op, format);
  KnownIssue issue{
      text(entry, "id", true),
      std::string(op.name),
      {},
      words(entry, "backends"),
      parseRelease(text(entry, "first_release")),
      parseRelease(text(entry, "last_release")),
      conditionIn("when", texts.when, op),
      conditionIn("symptom", texts.symptom, op),
      handlingOf(entry),
      text(entry, "cause", true),
      join(words(entry, "program"), "\n"),
      text(entry, "upstream"),
      wordsAmong(entry, "kernels",
                 {"DEFAULT", "NO AVX", "AVX2", "AVX512", "SVE256", "VSX", "Z VECTOR"})};
  for (const std::string& kind : wordsAmong(entry, "kinds", {kKindNames.begin(), kKindNames.end()}))
    issue.kinds.push_back(*findKind(kind));
  flag(entry, "disputed");
  Version first = parseRelease(text(entry, "first_release"));
  const Version last = parseRelease(text(entry, "last_release"));
  first.resize(last.size());
  require(format == 1 || first <= last, R"("first_release" is later than "last_release")");
  require(!issue.id.empty() && !issue.kinds.empty(),
          "\"id\" and \"kinds\" must be given, and not be empty");
  require(issue.when.scope() == Scope::node,
          R"("when" is about the call; what is wrong with it goes under "symptom")");
  require(issue.handling != Handling::avoid || issue.symptom.text().empty() || format > 1 ||
              entry["when"].contains("details"),
          "\"avoid\" is decided before the node runs, so it cannot depend on what is wrong");
  require(entry["op"] != "*" || !(texts.when + texts.symptom).empty(),
          R"("op": "*" needs "when" or "symptom")");
  return issue;
}

// One kernel may serve several operators, and a compiler's fault may show on any.
Words operatorsOf(const json& entry) {
  if (entry.value("op", json()).is_array()) return words(entry, "op");
  if (text(entry, "op", true) != "*") return {text(entry, "op", true)};
  Words all;
  for (const OpDef& op : allOperators()) all.emplace_back(op.name);
  // They are many, and no entry from before they existed is about them.
  if (entry.value("when", json()).dump().find("generic") == std::string::npos) return all;
  for (const GenericOperator& op : genericOperators()) {
    if (op.own == nullptr) all.push_back(op.name);
  }
  return all;
}

json parseJson(std::string_view text) {
  require(std::ssize(text) <= limits::kFileBytes, "the file is too large; the limit is ",
          limits::kFileBytes, " bytes");
  std::array<std::set<std::string>, kDeepestNesting + 2> keysAt;
  std::string repeated;
  const auto watch = [&](int depth, json::parse_event_t event, json& parsed) {
    require(depth <= kDeepestNesting, "the JSON is nested too deeply");
    if (event == json::parse_event_t::object_start) keysAt[depth + 1].clear();
    if (event == json::parse_event_t::key &&
        !keysAt[depth].insert(parsed.get<std::string>()).second)
      repeated = parsed.get<std::string>();
    return true;
  };
  try {
    json file = json::parse(decodeText(text), watch, /*allow_exceptions=*/true,
                            /*ignore_comments=*/true);
    // The last would win, and could widen an entry. Files of format 1 were read so.
    require(repeated.empty() || !file.is_object() || file.value("format", json()) == 1, "the key ",
            quote(repeated), " is given twice in one object");
    return file;
  } catch (const json::exception& error) {
    const std::string_view message = error.what();
    refuse("this is not JSON: ", printable(message.substr(message.find(']') + 2, 200)));
  }
}

}  // namespace

Version parseRelease(std::string_view text) {
  Version numbers;
  if (text.empty()) return numbers;
  for (const std::string_view part : split(text, '.')) {
    Scanner scanner(part);
    numbers.push_back(scanner.integer("a release such as 2.14.1, each part a whole number"));
    if (!scanner.atEnd()) scanner.unexpected("a release such as 2.14.1");
  }
  return numbers;
}

std::vector<KnownIssue> parseIssuesAtHand(std::string_view content) {
  const json file = parseJson(content);
  std::vector<KnownIssue> issues;
  for (const json& entry : file["issues"]) {
    const std::uint64_t fingerprint = hashOf(entry.dump());
    const std::size_t before = issues.size();
    for (const std::string& op : operatorsOf(entry)) {
      try {
        KnownIssue issue = readIssue(entry, op, kKnownFormat);
        if (issues.size() == before) Graph(parse(issue.program)).size();
        issues.emplace_back(std::move(issue)).fingerprint = fingerprint;
      } catch (const BadInput&) {
        continue;
      }
    }
  }
  return issues;
}

std::vector<KnownIssue> parseKnownIssues(std::string_view content) {
  const json file = parseJson(content);
  require(file.is_object() && file.value("format", json()).is_number_integer(),
          "the file must be an object with \"format\": ", kKnownFormat,
          " and a list of \"issues\"");
  require(file["format"] >= 1 && file["format"] <= kKnownFormat, "the file is in format ",
          file["format"].dump(), ", and this opdrift reads formats 1 to ", kKnownFormat);
  checkKeys(file, "the file", {"format", "issues"});
  require(file.value("issues", json()).is_array(), "\"issues\" must be a list");
  std::vector<KnownIssue> issues;
  for (int number = 0; const json& entry : file["issues"]) {
    try {
      ++number;
      require(entry.is_object(), "an issue must be an object, in { }");
      const std::uint64_t fingerprint = hashOf(entry.dump());
      for (const std::string& op : operatorsOf(entry))
        issues.emplace_back(readIssue(entry, op, file["format"])).fingerprint = fingerprint;
      if (!issues.back().program.empty()) Graph(parse(issues.back().program)).size();
    } catch (const BadInput& error) {
      refuse("issue ", number, ": ", error.what());
    }
  }
  return issues;
}

}  // namespace opdrift
