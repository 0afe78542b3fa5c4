#include "oracles/known/format1.h"

#include "core/ir/print.h"
#include "core/ir/scanner.h"
#include "core/ops/attributes.h"
#include "oracles/known/condition.h"
#include "oracles/known/json_fields.h"
#include "oracles/known/tensor_properties.h"

namespace opdrift {
namespace {

using namespace fields;

std::string anyOf(const Words& clauses) { return strCat('(', join(clauses, " or "), ')'); }

// The others are predicates of the same name.
std::string clauseOfTrait(const std::string& trait, const OpDef& op) {
  const std::string_view narrow = op.name.starts_with("conv_transpose") ? "input" : "result";
  const std::map<std::string, std::string> clauses{
      {"grouped", "args.groups > 1"},
      {"strided", "largest(args.stride) > 1"},
      {"deep_single_column", "weight.size[1] > 1024 and input.size[-1] == 1"},
      {"strided_single_column", strCat("args.stride[-1] > 1 and ", narrow, ".size[-1] == 1")},
      {"strided_unit_kernel",
       "largest(args.stride) > 1 and weight.elements == weight.size[0] * weight.size[1]"},
      {"stride_outgrows_row", "args.stride[-1] > input.size[-1]"},
      {"clips", "args.padding_mode != 'zeros'"},
      {"several_axes", "len(args.dim) > 1"},
      {"one_column", "result.size[-1] == 1"},
      {"size_unchanged", "result.size == input.size"},
      {"bounds_are_equal", "args.min == args.max"}};
  if (trait == "index_is_smaller" && op.name.starts_with("index_")) return "false";
  require(std::ranges::all_of(trait, [](unsigned char c) { return std::isalnum(c) || c == '_'; }),
          "\"traits\" cannot hold ", quote(trait));
  return clauses.contains(trait) ? clauses.at(trait) : trait;
}

// Such as "axis=513..1023" or "elements=257..".
std::string clauseOfRange(const std::string& tensor, std::string_view property) {
  const std::size_t equals = property.find('=');
  const std::size_t dots = property.find("..");
  require(dots != std::string_view::npos && dots > equals,
          "a range is written as axis=2..5 or elements=257.., not ", quote(property));
  const auto number = [](std::string_view digits) {
    Scanner scanner(digits);
    const Index value = scanner.integer("a whole number");
    if (!scanner.atEnd()) scanner.unexpected("the end of the range");
    return value;
  };
  const Index least = number(property.substr(equals + 1, dots - equals - 1));
  const Index most = dots + 2 == property.size() ? INT64_MAX : number(property.substr(dots + 2));
  require(least <= most, "the range ", quote(property), " is empty");
  if (property.starts_with("axis="))
    return strCat("any_between(", tensor, ".size, ", least, ", ", most, ')');
  return strCat(tensor, ".elements >= ", least, " and ", tensor, ".elements <= ", most);
}

std::string clauseOfValue(const std::string& value, const std::string& property) {
  if (isValueClass(property)) return strCat(wordLiteral(property), " in classes(", value, ')');
  require(value == "actual" && (property == "close" || property == "index"), quote(property),
          " cannot be said of ", quote(value));
  return property == "close" ? "error <= abs(reference) / 1024" : "part == 'indices'";
}

std::string clauseOfTensor(const std::string& tensor, const std::string& property) {
  const auto isAmong = [&](const auto& names) { return std::ranges::count(names, property) > 0; };
  if (property.starts_with("axis=") || property.starts_with("elements="))
    return clauseOfRange(tensor, property);
  if (isValueClass(property)) return strCat(wordLiteral(property), " in ", tensor, ".holds");
  if (isAmong(kDTypeNames)) return strCat(tensor, ".dtype == ", wordLiteral(property));
  if (isAmong(kLayoutNames)) return strCat(tensor, ".layout == ", wordLiteral(property));
  if (property == "empty" || property == "unit_axis")
    return strCat(property == "empty" ? 0 : 1, " in ", tensor, ".size");
  for (int rank = 0; rank <= limits::kRank; ++rank) {
    if (property == strCat("rank", rank)) return strCat(tensor, ".rank == ", rank);
  }
  require(property != "close" && property != "index", quote(property), " cannot be said of ",
          quote(tensor));
  const Words flags{"given", "strided", "reordered", "restrided"};
  if (!isAmong(flags))
    refuse("a fact cannot hold ", quote(property), "; ", suggest(property, flags));
  return strCat(tensor, '.', property);
}

// "weight|bias: sliced|expanded" holds if one of its tensors has one of its properties.
void addFact(std::string_view fact, const OpDef& op, Words& when, Words& symptom) {
  const std::vector<std::string_view> sides = split(fact, ':');
  require(sides.size() == 2, "a fact is written as \"input: strided\", not ", quote(fact));
  Words choices{"operand", "result", "cotangent", "actual", "element"};
  choices.insert(choices.end(), op.operands.begin(), op.operands.end());
  Words tensors;
  for (const std::string_view name : split(sides[0], '|')) {
    if (std::ranges::count(choices, trim(name)) == 0)
      refuse("a fact cannot hold ", quote(trim(name)), "; ", suggest(trim(name), choices));
    if (trim(name) != "operand") tensors.emplace_back(trim(name));
    if (trim(name) == "operand")
      tensors.insert(tensors.end(), op.operands.begin(), op.operands.end());
  }
  Words clauses;
  bool isSymptom = false;
  for (const std::string& tensor : tensors) {
    const bool isOneValue = tensor == "actual" || tensor == "element";
    isSymptom = isSymptom || isOneValue;
    for (const std::string_view property : split(sides[1], '|')) {
      require(clauses.size() < 1000, "the fact ", quote(fact), " is too long");
      clauses.push_back(
          (isOneValue ? clauseOfValue : clauseOfTensor)(tensor, strCat(trim(property))));
    }
  }
  (isSymptom ? symptom : when).push_back(anyOf(clauses));
}

void addAttributes(const json& object, const OpDef& op, Words& when) {
  require(object.is_object(), "\"attributes\" must be an object, as in {\"ceil_mode\": true}");
  const std::unique_ptr<BoundOp> boundOp = op.make();
  for (const auto& item : object.items()) {
    const std::string given =
        item.value().is_string() ? item.value().get<std::string>() : item.value().dump();
    const Literal value =
        valueOf(setAttribute(op, boundOp->fields(), {item.key(), Scanner(given).literal()}));
    const bool isWord = std::holds_alternative<std::string>(value);
    when.push_back(
        strCat("args.", item.key(), " == ", isWord ? wordLiteral(print(value)) : print(value)));
  }
}

}  // namespace

ConditionTexts migrateWhen(const json& old, const OpDef& op) {
  checkKeys(old, "\"when\"",
            {"dtypes", "traits", "attributes", "backward", "via", "invalid", "facts", "message",
             "layouts", "at_nan", "details", "later_via", "changed", "huge"});
  Words when;
  Words symptom;
  const auto addChoice = [&](const char* key, std::string_view property, Words& to) {
    if (old.contains(key)) to.push_back(strCat(property, " in ", listLiteral(words(old, key))));
  };
  addChoice("dtypes", "dtype", when);
  addChoice("via", "via", when);
  addChoice("invalid", "invalid", when);
  addChoice("layouts", strCat(op.operands[0], ".layout"), when);
  addChoice("details", "detail", symptom);
  if (flag(old, "backward")) when.emplace_back("backward");
  addAttributes(old.value("attributes", json::object()), op, when);
  for (const std::string& name : words(old, "changed"))
    when.push_back(strCat("changed(", wordLiteral(name), ')'));
  for (const std::string& name : words(old, "huge"))
    when.push_back(strCat("largest(args.", name, ") > ", Index{1} << 24));
  for (const std::string& trait : words(old, "traits")) when.push_back(clauseOfTrait(trait, op));
  Words later;
  for (const std::string& via : words(old, "later_via"))
    later.push_back(wordLiteral(via) + " in later_vias");
  if (!later.empty()) when.push_back(anyOf(later));
  for (const std::string& fact : words(old, "facts")) addFact(fact, op, when, symptom);
  if (const std::string message = text(old, "message"); !message.empty())
    symptom.push_back(wordLiteral(message) + " in message");
  if (flag(old, "at_nan"))
    symptom.emplace_back("isnan(element) and (isnan(actual) or isnan(reference))");
  return {join(when, " and "), join(symptom, " and ")};
}

}  // namespace opdrift
