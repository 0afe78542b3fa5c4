// Reads a file of known issues.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/emit/target.h"
#include "core/ir/parse.h"
#include "core/ir/scanner.h"
#include "core/ops/attributes.h"
#include "oracles/known.h"

namespace opdrift {
namespace {

using nlohmann::json;
using Words = std::vector<std::string>;

constexpr int kKnownFormat = 1;
constexpr int kDeepestNesting = 16;

// A misspelt key would silently widen an entry.
void checkKeys(const json& object, std::string_view what, const Words& keys) {
  require(object.is_object(), what, " must be an object, in { }");
  for (const auto& item : object.items()) {
    if (std::ranges::find(keys, item.key()) == keys.end()) {
      refuse(what, " has no key ", quote(item.key()), "; ", suggest(item.key(), keys));
    }
  }
}

std::string text(const json& object, const char* key, bool required) {
  if (!object.contains(key) && !required) return {};
  require(object.contains(key) && object[key].is_string(), '"', key,
          "\" must be given, as a string");
  return object[key];
}

bool flag(const json& object, const char* key) {
  require(!object.contains(key) || object[key].is_boolean(), '"', key, "\" must be true or false");
  return object.value(key, false);
}

Words words(const json& object, const char* key) {
  const json list = object.value(key, json::array());
  require(list.is_array() &&
              std::ranges::all_of(list, [](const json& item) { return item.is_string(); }),
          '"', key, "\" must be a list of strings");
  // An empty list would allow everything.
  require(!list.empty() || !object.contains(key), '"', key,
          "\" is empty; name something, or leave it out");
  return list;
}

// The positions in `choices` of the words under `key`.
template <class Choice, class Choices>
std::vector<Choice> chosen(const json& object, const char* key, const Choices& choices) {
  std::vector<Choice> result;
  for (const std::string& word : words(object, key)) {
    const auto found = std::ranges::find(choices, word);
    if (found == choices.end()) {
      refuse('"', key, "\" cannot hold ", quote(word), "; ",
             suggest(word, {choices.begin(), choices.end()}));
    }
    result.push_back(static_cast<Choice>(found - choices.begin()));
  }
  return result;
}

Attributes readAttributes(const json& object, const Operator& op) {
  require(object.is_object(), "\"attributes\" must be an object, as in {\"ceil_mode\": true}");
  const std::unique_ptr<Operation> operation = op.make();
  Attributes attributes;
  for (const auto& item : object.items()) {
    const std::string value =
        item.value().is_string() ? item.value().get<std::string>() : item.value().dump();
    const Field field =
        setAttribute(op, operation->fields(), {item.key(), Scanner(value).literal()});
    attributes.push_back({item.key(), valueOf(field)});
  }
  return attributes;
}

Condition readCondition(const json& when, const Operator& op) {
  checkKeys(when, "\"when\"",
            {"dtypes", "traits", "attributes", "backward", "via", "invalid", "facts", "message",
             "layouts", "at_nan", "details", "later_via", "changed", "huge"});
  chosen<int>(when, "traits", op.traits);
  Words attributes;
  const std::unique_ptr<Operation> operation = op.make();
  for (const Field& field : operation->fields()) attributes.emplace_back(field.name);
  chosen<int>(when, "changed", attributes);
  chosen<int>(when, "huge", attributes);
  std::vector<Fact> facts;
  for (const std::string& fact : words(when, "facts")) facts.push_back(parseFact(fact, op));
  return {chosen<DType>(when, "dtypes", kDTypeNames),
          words(when, "traits"),
          readAttributes(when.value("attributes", json::object()), op),
          flag(when, "backward"),
          chosen<Via>(when, "via", kViaNames),
          chosen<Invalid>(when, "invalid", kInvalidNames),
          facts,
          text(when, "message", false),
          chosen<LayoutKind>(when, "layouts", kLayoutNames),
          flag(when, "at_nan"),
          words(when, "details"),
          chosen<Via>(when, "later_via", kViaNames),
          words(when, "changed"),
          words(when, "huge")};
}

KnownIssue readIssue(const json& entry, std::string_view name) {
  checkKeys(entry, "an issue",
            {"id", "op", "kinds", "backends", "first_release", "last_release", "when", "avoid",
             "cause", "program", "upstream", "kernels"});
  const Operator& op = findOperator(name);
  Words backends{"cpu", "cuda"};
  for (const std::string_view framework : kFrameworkNames)
    backends.insert(backends.end(), {cat(framework), cat(framework, ":cuda")});
  chosen<int>(entry, "backends", backends);
  chosen<int>(entry, "kernels",
              Words{"DEFAULT", "NO AVX", "AVX2", "AVX512", "SVE256", "VSX", "Z VECTOR"});
  KnownIssue issue{text(entry, "id", true),
                   std::string(op.name),
                   chosen<Kind>(entry, "kinds", kKindNames),
                   words(entry, "backends"),
                   parseRelease(text(entry, "first_release", false)),
                   parseRelease(text(entry, "last_release", false)),
                   readCondition(entry.value("when", json::object()), op),
                   flag(entry, "avoid"),
                   text(entry, "cause", true),
                   join(words(entry, "program"), "\n"),
                   text(entry, "upstream", false),
                   words(entry, "kernels")};
  require(!issue.id.empty() && !issue.kinds.empty(),
          "\"id\" and \"kinds\" must be given, and not be empty");
  require(!issue.avoid ||
              (issue.when.layouts.empty() && !issue.when.atNan && issue.when.message.empty()),
          "\"avoid\" is decided before the node runs, so it cannot depend on \"message\", "
          "\"layouts\" or "
          "\"at_nan\"");
  for (const Fact& fact : issue.when.facts)
    require(!issue.avoid || std::ranges::none_of(fact.tensors, isOneValue),
            "\"avoid\" is decided before the node runs, so a fact cannot name actual or element");
  return issue;
}

// One kernel may serve several operators, and a compiler's fault may show on any.
Words operatorsOf(const json& entry) {
  if (entry.value("op", json()).is_array()) return words(entry, "op");
  if (text(entry, "op", true) != "*") return {text(entry, "op", true)};
  const json when = entry.value("when", json::object());
  require(when.is_object() && (!text(when, "message", false).empty() || when.contains("facts") ||
                               when.contains("later_via")),
          R"("op": "*" needs "message", "facts" or "later_via" under "when")");
  Words all;
  for (const Operator& op : allOperators()) all.emplace_back(op.name);
  return all;
}

json parseJson(std::string_view text) {
  require(std::ssize(text) <= limits::kFileBytes, "the file is too large; the limit is ",
          limits::kFileBytes, " bytes");
  const auto limitDepth = [](int depth, json::parse_event_t /*event*/, json& /*parsed*/) {
    require(depth <= kDeepestNesting, "the JSON is nested too deeply");
    return true;
  };
  try {
    return json::parse(text, limitDepth, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const json::exception& error) {
    const std::string_view message = error.what();
    refuse("this is not JSON: ", printable(message.substr(message.find(']') + 2, 200)));
  }
}

}  // namespace

Shape parseRelease(std::string_view text) {
  Shape numbers;
  if (text.empty()) return numbers;
  for (const std::string_view part : split(text, '.')) {
    Scanner scanner(part);
    numbers.push_back(scanner.integer("a release such as 2.14.1, each part a whole number"));
    if (!scanner.atEnd()) scanner.unexpected("a release such as 2.14.1");
  }
  return numbers;
}

std::vector<KnownIssue> parseKnownIssues(std::string_view content) {
  const json file = parseJson(content);
  require(file.is_object() && file.value("format", json()).is_number_integer(),
          "the file must be an object with \"format\": ", kKnownFormat,
          " and a list of \"issues\"");
  require(file["format"] == kKnownFormat, "the file is in format ", file["format"].dump(),
          ", and this opdrift reads format ", kKnownFormat);
  checkKeys(file, "the file", {"format", "issues"});
  require(file.value("issues", json()).is_array(), "\"issues\" must be a list");
  std::vector<KnownIssue> issues;
  for (int number = 0; const json& entry : file["issues"]) {
    try {
      ++number;
      require(entry.is_object(), "an issue must be an object, in { }");
      for (const std::string& op : operatorsOf(entry)) issues.push_back(readIssue(entry, op));
      if (!issues.back().program.empty()) Graph(parse(issues.back().program)).size();
    } catch (const BadInput& error) {
      refuse("issue ", number, ": ", error.what());
    }
  }
  return issues;
}

}  // namespace opdrift
