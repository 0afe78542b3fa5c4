#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "fuzz/cli/commands.h"
#include "oracles/known/predicates.h"

namespace opdrift {
namespace {

using Names = std::vector<std::string_view>;

nlohmann::json describe(const OpDef& op) {
  Names attributes;
  Names required;
  for (const Field& field : op.make()->fields()) {
    attributes.push_back(field.name);
    if (field.required) required.push_back(field.name);
  }
  Names vias;
  if ((op.variants & kInPlace) != 0) vias.emplace_back("inplace");
  if ((op.variants & kOut) != 0) vias.emplace_back("out");
  if (op.hasBackwardOperator()) vias.emplace_back("backward");
  Names dtypes;
  for (const std::string_view name : kDTypeNames) {
    if (op.self.accepts(*findDType(name))) dtypes.push_back(name);
  }
  Names predicates;
  for (const NodePredicate& predicate : predicatesOf(op)) predicates.push_back(predicate.name);
  return {{"name", op.name},         {"family", op.family},
          {"core", op.core},         {"reference", op.hasReference},
          {"operands", op.operands}, {"attributes", attributes},
          {"required", required},    {"via", vias},
          {"dtypes", dtypes},        {"traits", predicates}};
}

void printRow(std::string_view name, std::string_view family, std::string_view rest) {
  std::cout << std::left << std::setw(34) << name << std::setw(13) << family << rest << '\n';
}

}  // namespace

int listOperators(bool asJson, const Options& options) {
  nlohmann::json list = nlohmann::json::array();
  if (!asJson) printRow("operator", "family", "(operands) attributes");
  for (const OpDef& op : allOperators()) {
    if (!options.generator.admits(op)) continue;
    list.push_back(describe(op));
    const std::vector<std::string> attributes = list.back()["attributes"];
    if (!asJson)
      printRow(op.name, op.family,
               trim(strCat('(', join(op.operands, ", "), ") ", join(attributes, " "))));
  }
  if (asJson) std::cout << formatJson(list);
  return kNothingNew;
}

}  // namespace opdrift
