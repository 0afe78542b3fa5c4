#include "core/ops/registry.h"

#include <algorithm>

namespace opdrift {
namespace {

std::vector<Operator>& table() {
  // Never destroyed: reports are still written while the process exits.
  static auto* const operators = new std::vector<Operator>;
  return *operators;
}

}  // namespace

bool Subject::accepts(DType dtype) const {
  if (takes == Takes::bytes) return dtype == DType::i8;
  if (takes == Takes::numbers) return dtype != DType::boolean;
  return takes == Takes::everything || isFloat(dtype) == (takes == Takes::floats);
}

bool Subject::accepts(const TensorType& type) const {
  if (!accepts(type.dtype) || type.rank() < leastRank || type.rank() > mostRank) return false;
  if (!mayBeEmpty && type.elements() == 0) return false;
  return !isImage || product(std::span(type.shape).last(mostRank - 1)) > 0;
}

const std::vector<Operator>& allOperators() { return table(); }

const Operator& findOperator(std::string_view name) {
  const auto found = std::ranges::lower_bound(table(), name, {}, &Operator::name);
  if (found != table().end() && found->name == name) return *found;
  std::vector<std::string> names;
  for (const Operator& op : table()) names.emplace_back(op.name);
  refuse("there is no operator ", quote(name), "; ", suggest(name, names));
}

bool enroll(Operator op) {
  const auto place = std::ranges::lower_bound(table(), op.name, {}, &Operator::name);
  table().insert(place, std::move(op));
  return true;
}

}  // namespace opdrift
