#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "core/ops/generic/operators.h"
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

nlohmann::json describe(const GenericOperator& op) {
  std::vector<std::string> attributes;
  std::set<std::string_view> vias;
  for (const Overload& overload : op.overloads) {
    for (const ArgumentSchema& argument : overload.arguments) {
      const bool isAttribute = !argument.takesTensors() && argument.type < ArgumentType::device;
      if (isAttribute && std::ranges::count(attributes, argument.name) == 0)
        attributes.push_back(argument.name);
    }
    if (overload.inPlace && op.constraints.property.empty()) vias.insert("inplace");
    if (overload.out) vias.insert("out");
  }
  nlohmann::json out = describe(op.definition);
  out.update({{"attributes", attributes}, {"via", vias}});
  return out;
}

// The names by which a program makes a generic call of it.
std::vector<std::string> overloadsOf(const GenericOperator* op) {
  std::vector<std::string> names;
  for (std::size_t k = 0; op != nullptr && k < op->overloads.size(); ++k)
    names.push_back(strCat(kGenericPrefix, op->overloads[k].fullName()));
  return names;
}

void printRow(std::string_view name, std::string_view family, std::string_view rest) {
  std::cout << std::left << std::setw(34) << strCat(name, ' ') << std::setw(13) << family << rest
            << '\n';
}

}  // namespace

int listOperators(bool asJson, const Options& options) {
  nlohmann::json list = nlohmann::json::array();
  if (!asJson) printRow("operator", "family", "(operands) attributes");
  const auto add = [&](const OpDef& op, nlohmann::json row) {
    row["overloads"] = overloadsOf(findGenericOperator(op.name));
    const std::vector<std::string> attributes = list.emplace_back(std::move(row))["attributes"];
    if (!asJson)
      printRow(op.name, op.family,
               trim(strCat('(', join(op.operands, ", "), ") ", join(attributes, " "))));
  };
  for (const OpDef& op : allOperators()) {
    if (options.generator.admits(op)) add(op, describe(op));
  }
  for (const GenericOperator& op : genericOperators()) {
    const bool isListed = op.own != nullptr && options.generator.admits(*op.own);
    if (!isListed && op.isSampled() && options.generator.admits(op.definition))
      add(op.definition, describe(op));
  }
  if (asJson) std::cout << formatJson(list);
  return kNothingNew;
}

}  // namespace opdrift
