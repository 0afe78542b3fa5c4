#include "oracles/known/learnt.h"

#include <algorithm>

namespace opdrift {
namespace {

std::string noneOf(std::string_view property, const Words& words) {
  return strCat(property, " not in ", listLiteral(words));
}

// The name of the tensor that an aspect such as "layout of operand 2" is about.
std::string tensorOf(const std::string& aspect, const OpDef& op) {
  if (const std::string_view name = operandIn(aspect, op); !name.empty()) return std::string(name);
  return aspect.ends_with("result") ? "result" : "cotangent";
}

std::string clauseOfValues(const std::string& tensor, const std::string& hiding) {
  const std::string nan = strCat("'nan' in ", tensor, ".holds");
  const std::string infinity = strCat("'infinite' in ", tensor, ".holds");
  if (hiding == kNanValues) return "not " + nan;
  return strCat('(', nan, hiding == kInfiniteValues ? " or not " : " or ", infinity, ')');
}

void addCallOptions(const RequiredProperty& need, Words& clauses) {
  Words vias;
  Words invalid;
  for (const std::string& callOptions : need.hiding) {
    const bool isInvalid = callOptions.starts_with("invalid ");
    (isInvalid ? invalid : vias)
        .push_back(callOptions.substr(isInvalid ? callOptions.find(' ') + 1 : 0));
  }
  // An invalid call has a way of its own, whatever it goes via.
  if (!invalid.empty()) clauses.push_back(noneOf("invalid", invalid));
  if (!vias.empty() && !need.value.starts_with("invalid ")) clauses.push_back(noneOf("via", vias));
}

std::string clauseOfAttribute(const std::string& name, const std::string& hiding) {
  if (hiding == "default" || hiding == "set")
    return strCat(hiding == "set" ? "not " : "", "changed(", wordLiteral(name), ')');
  if (hiding == "true" || hiding == "false")
    return strCat(hiding == "true" ? "not " : "", "args.", name);
  return strCat("args.", name, " != ", wordLiteral(hiding));
}

std::string clauseOf(const std::string& aspect, const std::string& hiding, const OpDef& op) {
  if (aspect == "backward") return hiding == "no" ? "backward" : "not backward";
  if (aspect == "ask") return hiding == "nothing" ? "asks" : "not asks";
  if (aspect == "emptiness") return hiding == "empty" ? "not any_empty" : "any_empty";
  if (aspect == "check") return "check != " + wordLiteral(hiding);
  if (aspect == "operands") return "operands != " + hiding;
  if (aspect == "threads") return hiding == "one" ? "threads > 1" : "threads == 1";
  if (aspect.starts_with("values")) return clauseOfValues(tensorOf(aspect, op), hiding);
  return clauseOfAttribute(aspect, hiding);
}

}  // namespace

Condition conditionOf(const Trigger& trigger, const OpDef& op, bool andAsLarge) {
  Words clauses;
  for (const auto& [aspect, need] : trigger.needs) {
    Words hiding(need.hiding.begin(), need.hiding.end());
    if (aspect == "dtype") {
      for (const std::string_view name : kDTypeNames)
        std::ranges::replace(hiding, info(*findDType(name)).torchName, name);
      clauses.push_back(noneOf("dtype", hiding));
    } else if (aspect == "within") {
      clauses.push_back(noneOf("within", hiding));
    } else if (aspect.starts_with("layout")) {
      clauses.push_back(noneOf(tensorOf(aspect, op) + ".format", hiding));
    } else if (aspect == "wrappers") {
      for (const std::string_view word : split(need.value, ' ')) {
        const auto lacksIt = [&](const std::string& each) {
          return each.find(word) == std::string::npos;
        };
        if (std::ranges::count(kWrapperNames, word) > 0 && std::ranges::any_of(hiding, lacksIt))
          clauses.push_back(wordLiteral(word) + " in wrappers");
      }
    } else if (aspect.starts_with("values") && need.hiding.size() == 2 &&
               need.value == kNanValues) {
      clauses.push_back(strCat("'nan' in ", tensorOf(aspect, op), ".holds"));
    } else if (aspect == "way") {
      addCallOptions(need, clauses);
    } else {
      for (const std::string& value : hiding) clauses.push_back(clauseOf(aspect, value, op));
    }
  }
  if (andAsLarge && trigger.elements > 2 && op.generic == nullptr)
    clauses.push_back(strCat(op.operands[0], ".elements >= ", (trigger.elements + 1) / 2));
  return {join(clauses, " and "), op};
}

}  // namespace opdrift
