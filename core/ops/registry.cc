#include "core/ops/registry.h"

#include <algorithm>
#include <unordered_map>

#include "core/ops/generic/operators.h"

namespace opdrift {
namespace {

std::vector<OpDef>& table() {
  // Never destroyed: reports are still written while the process exits.
  static auto* const operators = new std::vector<OpDef>;
  return *operators;
}

}  // namespace

bool InputConstraint::accepts(DType dtype) const {
  if (dtypes == AcceptedDTypes::bytes) return dtype == DType::i8;
  if (dtypes == AcceptedDTypes::numbers) return dtype != DType::boolean;
  return dtypes == AcceptedDTypes::everything ||
         isFloat(dtype) == (dtypes == AcceptedDTypes::floats);
}

bool InputConstraint::accepts(const TensorType& type) const {
  if (!accepts(type.dtype) || type.rank() < minRank || type.rank() > maxRank) return false;
  if (!mayBeEmpty && type.elements() == 0) return false;
  return !isImage || product(std::span(type.shape).last(maxRank - 1)) > 0;
}

const std::vector<OpDef>& allOperators() { return table(); }

const OpDef* findOwnOperator(std::string_view name) {
  // Every operator has registered before main() starts.
  static const auto& byName = *[] {
    auto* index = new std::unordered_map<std::string_view, const OpDef*>;
    for (const OpDef& op : table()) index->emplace(op.name, &op);
    return index;
  }();
  const auto found = byName.find(name);
  return found != byName.end() ? found->second : nullptr;
}

const OpDef& findOperator(std::string_view name) {
  if (const OpDef* own = findOwnOperator(name)) return *own;
  if (const GenericOperator* generic = findGenericOperator(name)) return generic->definition;
  std::vector<std::string> names;
  for (const GenericOperator& op : genericOperators()) names.push_back(op.name);
  for (const OpDef& op : table()) names.emplace_back(op.name);
  refuse("there is no operator ", quote(name), "; ", suggest(name, names));
}

bool registerOp(OpDef op) {
  const auto place = std::ranges::lower_bound(table(), op.name, {}, &OpDef::name);
  table().insert(place, std::move(op));
  return true;
}

}  // namespace opdrift
