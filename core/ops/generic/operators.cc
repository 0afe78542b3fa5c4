#include "core/ops/generic/operators.h"

#include <algorithm>
#include <map>

namespace opdrift {
namespace {

std::vector<Schema> (*schemaSource)() = nullptr;

// The graph wants one for each node. A generic call has no rule for it to hold.
class Unbound : public BoundOp {
  Shape resultShape(Operands /*operands*/) const override { return {}; }
};

bool isOutVariant(const Schema& schema) {
  return std::ranges::any_of(schema.arguments, &ArgumentSchema::isOut);
}

bool isInPlaceName(std::string_view name) { return name.ends_with('_') && !name.ends_with("__"); }

bool takesTheSame(const Schema& variant, const Schema& plain) {
  const auto isSame = [](const ArgumentSchema& a, const ArgumentSchema& b) {
    return a.name == b.name && a.type == b.type && a.isOptional == b.isOptional;
  };
  const auto outs = std::ranges::find_if(variant.arguments, &ArgumentSchema::isOut);
  return std::equal(variant.arguments.begin(), outs, plain.arguments.begin(), plain.arguments.end(),
                    isSame);
}

// A program needs some tensor to go in, even if only for its dtype, and a tensor or a number to
// come out.
bool isExpressible(const Schema& schema) {
  const auto isComparable = [](ArgumentType type) { return type <= ArgumentType::boolean; };
  const auto isOutOfReach = [](const ArgumentSchema& argument) {
    return argument.isRequired() && argument.type == ArgumentType::other;
  };
  const auto takesOperand = [](const ArgumentSchema& argument) {
    return argument.takesTensors() || argument.type == ArgumentType::dtype;
  };
  return std::ranges::any_of(schema.returns, isComparable) &&
         std::ranges::count(schema.returns, ArgumentType::other) == 0 &&
         std::ranges::none_of(schema.arguments, isOutOfReach) &&
         std::ranges::any_of(schema.arguments, takesOperand);
}

using SchemasByName = std::map<std::string, std::vector<Schema>, std::less<>>;

Overload withVariants(const Schema& plain, const SchemasByName& all) {
  Overload overload{plain};
  const auto results = std::ranges::count(plain.returns, ArgumentType::tensor);
  for (const Schema& variant : all.at(plain.name)) {
    if (results == std::ssize(plain.returns) && isOutVariant(variant) &&
        takesTheSame(variant, plain) &&
        variant.arguments.size() == plain.arguments.size() + plain.returns.size())
      overload.out = variant;
  }
  const auto inPlace = all.find(plain.name + '_');
  if (inPlace == all.end()) return overload;
  for (const Schema& variant : inPlace->second) {
    if (takesTheSame(variant, plain) && variant.arguments[0].isWritten && plain.returns.size() == 1)
      overload.inPlace = variant;
  }
  return overload;
}

std::string_view familyOf(std::string_view name) {
  for (const std::string_view family : {"linalg", "fft", "special", "foreach"}) {
    if (name.starts_with(family) || name.substr(1).starts_with(family)) return family;
  }
  return "aten";
}

void define(GenericOperator& op) {
  std::ranges::sort(op.overloads, {}, &Schema::overload);
  op.own = findOwnOperator(op.name);
  op.constraints = constraintsOf(op.name);
  if (op.isSampled() && !op.constraints.has(Trait::sparse) && !op.needsCuda() &&
      std::ranges::none_of(op.overloads, &Schema::runsOnCpu))
    op.constraints.leftOut = "it has no kernel for dense tensors on the CPU";
  OpDef& definition = op.definition;
  definition.name = op.name;
  definition.family = familyOf(op.name);
  definition.self.dtypes = AcceptedDTypes::everything;
  definition.hasReference = false;
  definition.make = [] { return std::make_unique<Unbound>(); };
  definition.generic = &op;
  definition.operands.clear();
  for (const Overload& overload : op.overloads) {
    for (const ArgumentSchema& argument : overload.arguments) {
      if (argument.takesTensors() && std::ranges::count(definition.operands, argument.name) == 0)
        definition.operands.push_back(argument.name);
    }
  }
}

SchemasByName schemasByName() {
  SchemasByName all;
  for (Schema& schema : schemaSource != nullptr ? schemaSource() : std::vector<Schema>{})
    all[schema.name].push_back(std::move(schema));
  return all;
}

std::deque<GenericOperator>* load() {
  const SchemasByName all = schemasByName();
  auto* operators = new std::deque<GenericOperator>;
  for (const auto& [name, schemas] : all) {
    if (isInPlaceName(name) && all.contains(name.substr(0, name.size() - 1))) continue;
    std::vector<Overload> overloads;
    for (const Schema& schema : schemas) {
      if (!isOutVariant(schema) && isExpressible(schema))
        overloads.push_back(withVariants(schema, all));
    }
    if (!overloads.empty())
      define(operators->emplace_back(GenericOperator{name, std::move(overloads)}));
  }
  return operators;
}

}  // namespace

bool setSchemaSource(std::vector<Schema> (*source)()) {
  schemaSource = source;
  return true;
}

const ArgumentSchema* Overload::find(std::string_view argument) const {
  const auto found = std::ranges::find(arguments, argument, &ArgumentSchema::name);
  return found != arguments.end() ? &*found : nullptr;
}

bool isRandom(const GenericOperator& op, const Overload& overload) {
  return op.constraints.has(Trait::random) ||
         (overload.isRandom && !op.constraints.has(Trait::deterministic));
}

bool isDifferentiable(const GenericOperator& op, const Overload& overload) {
  constexpr std::array kObstacles{Trait::noDerivative, Trait::unwritten, Trait::strided,
                                  Trait::integers, Trait::sparse};
  return !isRandom(op, overload) &&
         std::ranges::none_of(overload.arguments, &ArgumentSchema::isWritten) &&
         std::ranges::none_of(kObstacles, [&](Trait trait) { return op.constraints.has(trait); });
}

const std::deque<GenericOperator>& genericOperators() {
  // Never destroyed: reports are still written while the process exits.
  static const auto* const operators = load();
  return *operators;
}

const GenericOperator* findGenericOperator(std::string_view name) {
  const auto found = std::ranges::lower_bound(genericOperators(), name, {}, &GenericOperator::name);
  return found != genericOperators().end() && found->name == name ? &*found : nullptr;
}

std::vector<Schema> uncallableOperators() {
  std::vector<Schema> schemas;
  for (auto& [name, overloads] : schemasByName()) {
    const std::string_view plain = std::string_view(name).substr(0, name.size() - 1);
    if (findGenericOperator(name) != nullptr ||
        (isInPlaceName(name) && findGenericOperator(plain) != nullptr))
      continue;
    schemas.push_back(std::move(*std::ranges::max_element(overloads, {}, &Schema::hasKernel)));
  }
  return schemas;
}

std::pair<const GenericOperator&, const Overload&> findOverload(std::string_view name) {
  const std::vector<std::string_view> parts = split(name, '.');
  const GenericOperator* op = findGenericOperator(parts[1]);
  std::vector<std::string> choices;
  if (op == nullptr) {
    require(!genericOperators().empty(), "this program links no LibTorch, so it has no operator ",
            quote(name));
    require(!isInPlaceName(parts[1]),
            "for an in-place call, leave out the last '_' and add via=inplace");
    for (const GenericOperator& each : genericOperators()) choices.push_back(each.name);
    refuse("this LibTorch has no operator ", quote(parts[1]),
           " that takes tensors and returns results; ",
           suggest(join(std::vector(parts.begin() + 1, parts.end()), "_"), choices));
  }
  const std::string_view wanted = parts.size() > 2 && parts[2] != "default" ? parts[2] : "";
  const auto found = std::ranges::find(op->overloads, wanted, &Schema::overload);
  if (found != op->overloads.end()) return {*op, *found};
  require(!wanted.ends_with("out"),
          "for an out= call, name the functional overload and add via=out");
  for (const Overload& each : op->overloads)
    choices.push_back(strCat(kGenericPrefix, each.fullName()));
  refuse("there is no overload ", quote(name), "; write ", join(choices, " or "));
}

}  // namespace opdrift
