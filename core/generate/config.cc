#include "core/generate/config.h"

#include <algorithm>
#include <utility>

#include "core/ops/generic/operators.h"

namespace opdrift {
namespace {

std::size_t positionOf(const OpDef& op) { return &op - allOperators().data(); }

}  // namespace

bool answersTo(const OpDef& op, std::string_view name) {
  if (op.generic != nullptr) {
    const OpDef* own = op.generic->own;
    if (name == "aten" || (own != nullptr && name == own->family)) return true;
    if (name.starts_with(kGenericPrefix)) return name.substr(kGenericPrefix.size()) == op.name;
  }
  return name == op.name || name == op.family || name == "all" || (name == "core" && op.core);
}

GeneratorConfig::GeneratorConfig()
    : floats_{DType::f64, DType::f32, DType::f32, DType::f16, DType::bf16},
      integrals_(kIntegralTypes.begin(), kIntegralTypes.end()) {
  selectOperators("all");
}

void GeneratorConfig::add(const OpDef& op) {
  if (selected_[positionOf(op)]) return;
  selected_[positionOf(op)] = true;
  const std::size_t weight = op.isView() ? 2 : 3 + op.maxOperands() + op.make()->fields().size();
  tickets_.insert(tickets_.end(), weight, &op);
}

void GeneratorConfig::add(const GenericOperator& op, bool isNamed) {
  if (isNamed && draws(op)) namedTickets_.push_back(&op);
  if (!selectedGeneric_.insert(&op).second || !draws(op)) return;
  const std::size_t arguments = op.overloads[0].arguments.size();
  genericTickets_.insert(genericTickets_.end(),
                         op.isCovered() ? 2 : 2 + std::min<std::size_t>(arguments, 4), &op);
}

bool GeneratorConfig::draws(const GenericOperator& op) const {
  return op.isSampled() && (hasCuda_ || !op.needsCuda());
}

void GeneratorConfig::keepOnly(const std::set<const OpDef*>& operators) {
  const std::vector<const OpDef*> drawn = std::exchange(tickets_, {});
  selected_.assign(allOperators().size(), false);
  for (const OpDef* op : drawn) {
    if (operators.contains(op)) add(*op);
  }
  genericTickets_.clear();
  namedTickets_.clear();
  capabilities.core = 0;
}

void GeneratorConfig::leaveOutCudaOperators() {
  hasCuda_ = false;
  for (const GenericOperator* op : namedTickets_) {
    require(draws(*op) || std::ranges::none_of(
                              operatorNames_,
                              [&](std::string_view name) { return name.ends_with(op->name); }),
            op->name, " is not drawn: ", kNeedsCuda, ", and no backend of this run is cuda");
  }
  for (auto* tickets : {&genericTickets_, &namedTickets_})
    std::erase_if(*tickets, [&](const GenericOperator* op) { return !draws(*op); });
}

double GeneratorConfig::genericShare() const {
  if (tickets_.empty()) return 1;
  if (isGiant_) return 0;
  const auto generic = static_cast<double>(genericTickets().size());
  // The operators with a reference keep most of the time, however many others there are.
  return std::min(0.4, generic / (generic + static_cast<double>(tickets_.size())));
}

void GeneratorConfig::selectOperators(std::string_view names) {
  genericTickets_.clear();
  selectedGeneric_.clear();
  namedTickets_.clear();
  tickets_.clear();
  operatorNames_.clear();
  selected_.assign(allOperators().size(), false);
  for (const std::string_view entry : split(names, ',')) {
    const std::string_view name = trim(entry);
    operatorNames_.emplace_back(name);
    std::vector<std::string> choices{"core", "all"};
    bool found = false;
    for (const OpDef& op : allOperators()) {
      choices.emplace_back(op.name);
      choices.emplace_back(op.family);
      if (!answersTo(op, name)) continue;
      found = true;
      add(op);
    }
    const bool isOfOwn = found;
    for (const GenericOperator& op : genericOperators()) {
      if (!answersTo(op.definition, name)) continue;
      require(op.isSampled() || isOfOwn || !name.ends_with(op.name) || name == "aten", op.name,
              " is not drawn: ", op.constraints.leftOut, ". A program may still call it");
      found = true;
      add(op, !isOfOwn);
    }
    if (found) continue;
    for (const GenericOperator& op : genericOperators())
      choices.insert(choices.end(), {op.name, strCat(op.definition.family)});
    refuse("there is no operator or family ", quote(name), "; ", suggest(name, choices));
  }
}

void GeneratorConfig::selectDTypes(std::string_view names) {
  floats_.clear();
  integrals_.clear();
  for (const std::string_view entry : split(names, ',')) {
    const std::optional<DType> dtype = findDType(trim(entry));
    if (!dtype) {
      refuse("there is no dtype ", quote(entry), "; ",
             suggest(entry, {kDTypeNames.begin(), kDTypeNames.end()}));
    }
    (isFloat(*dtype) ? floats_ : integrals_).push_back(*dtype);
  }
}

void GeneratorConfig::check() const {
  const auto takesOne = [&](const OpDef* op) {
    const auto accepts = [&](DType dtype) { return op->self.accepts(dtype); };
    return std::ranges::any_of(floats_, accepts) || std::ranges::any_of(integrals_, accepts);
  };
  require(std::ranges::any_of(tickets_, takesOne) || (tickets_.empty() && !genericTickets_.empty()),
          "no operator of --ops takes a dtype of --dtypes");
}

void GeneratorConfig::selectSize(double times) {
  // Beyond this the largest programs would pass the format's limits.
  constexpr Index kMaxTimes = 100;
  require(times >= 1 && times <= kMaxTimes && times == std::floor(times),
          "the size must be a whole number from 1 to ", kMaxTimes);
  size_ = static_cast<Index>(times);
}

std::set<const OpDef*> GeneratorConfig::drawnOperators() const {
  std::set<const OpDef*> operators(tickets_.begin(), tickets_.end());
  for (const GenericOperator* op : genericTickets()) operators.insert(&op->definition);
  return operators;
}

bool GeneratorConfig::admits(const OpDef& op) const {
  if (op.generic != nullptr) return selectedGeneric_.contains(op.generic);
  return op.isView() || selected_[positionOf(op)];
}

bool GeneratorConfig::admits(DType dtype) const {
  return std::ranges::count(isFloat(dtype) ? floats_ : integrals_, dtype) > 0;
}

bool GeneratorConfig::admits(const Graph& graph) const {
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Graph::Value& value = graph[id];
    if (value.op == nullptr) continue;
    const DType dtype = graph[value.isGeneric() ? id : graph.operandIds(id)[0]].type.dtype;
    if (!admits(*value.op) || !admits(dtype)) return false;
  }
  return true;
}

}  // namespace opdrift
