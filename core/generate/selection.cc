#include "core/generate/selection.h"

#include <algorithm>

namespace opdrift {
namespace {

std::size_t positionOf(const Operator& op) { return &op - allOperators().data(); }

}  // namespace

bool answersTo(const Operator& op, std::string_view name) {
  return name == op.name || name == op.family || name == "all" || (name == "core" && op.core);
}

Selection::Selection()
    : floats_{DType::f64, DType::f32, DType::f32, DType::f16, DType::bf16},
      wholes_(kWholeTypes.begin(), kWholeTypes.end()) {
  selectOperators("all");
}

void Selection::add(const Operator& op) {
  if (selected_[positionOf(op)]) return;
  selected_[positionOf(op)] = true;
  const std::size_t weight = op.isView() ? 2 : 3 + op.mostOperands() + op.make()->fields().size();
  tickets_.insert(tickets_.end(), weight, &op);
}

void Selection::selectOperators(std::string_view names) {
  tickets_.clear();
  operatorNames_.clear();
  selected_.assign(allOperators().size(), false);
  for (const std::string_view entry : split(names, ',')) {
    const std::string_view name = trim(entry);
    operatorNames_.emplace_back(name);
    std::vector<std::string> choices{"core", "all"};
    bool found = false;
    for (const Operator& op : allOperators()) {
      choices.emplace_back(op.name);
      choices.emplace_back(op.family);
      if (!answersTo(op, name)) continue;
      found = true;
      add(op);
    }
    if (!found)
      refuse("there is no operator or family ", quote(name), "; ", suggest(name, choices));
  }
}

void Selection::selectDTypes(std::string_view names) {
  floats_.clear();
  wholes_.clear();
  for (const std::string_view entry : split(names, ',')) {
    const std::optional<DType> dtype = findDType(trim(entry));
    if (!dtype) {
      refuse("there is no dtype ", quote(entry), "; ",
             suggest(entry, {kDTypeNames.begin(), kDTypeNames.end()}));
    }
    (isFloat(*dtype) ? floats_ : wholes_).push_back(*dtype);
  }
}

void Selection::check() const {
  const auto takesOne = [&](const Operator* op) {
    const auto accepts = [&](DType dtype) { return op->subject.accepts(dtype); };
    return std::ranges::any_of(floats_, accepts) || std::ranges::any_of(wholes_, accepts);
  };
  require(std::ranges::any_of(tickets_, takesOne),
          "no operator of --ops takes a dtype of --dtypes");
}

void Selection::selectSize(double times) {
  // Beyond this the largest programs would pass the format's limits.
  constexpr Index kMostTimes = 100;
  require(times >= 1 && times <= kMostTimes && times == std::floor(times),
          "the size must be a whole number from 1 to ", kMostTimes);
  size_ = static_cast<Index>(times);
}

bool Selection::admits(const Operator& op) const {
  return op.isView() || selected_[positionOf(op)];
}

bool Selection::admits(DType dtype) const {
  return std::ranges::count(isFloat(dtype) ? floats_ : wholes_, dtype) > 0;
}

bool Selection::admits(const Graph& graph) const {
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Graph::Value& value = graph[id];
    if (value.op != nullptr &&
        !(admits(*value.op) && admits(graph[graph.operandIds(id)[0]].type.dtype)))
      return false;
  }
  return true;
}

}  // namespace opdrift
