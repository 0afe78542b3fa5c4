#include "oracles/known/arguments.h"

#include <algorithm>

#include "core/ops/attributes.h"
#include "core/ops/generic/operators.h"
#include "oracles/known/predicates.h"

namespace opdrift {
namespace {

using Type = Expression::Type;

Type typeOf(const Literal& literal) {
  // By the order of Literal.
  constexpr std::array kTypes{Type::truth, Type::number,  Type::number,
                              Type::word,  Type::numbers, Type::numbers};
  return kTypes[literal.index()];
}

Type typeOf(const ArgumentSchema& argument) {
  if (argument.isNumberList()) return Type::numbers;
  if (argument.type == ArgumentType::boolean) return Type::truth;
  return argument.type <= ArgumentType::scalar ? Type::number : Type::word;
}

Datum datumOf(const Literal& literal) {
  return std::visit(
      []<class Value>(const Value& value) -> Datum {
        if constexpr (std::is_same_v<Value, Index>) {
          return static_cast<double>(value);
        } else if constexpr (std::is_same_v<Value, Shape>) {
          return Values(value.begin(), value.end());
        } else {
          return value;
        }
      },
      literal);
}

struct Declared {
  Type type;
  std::optional<Literal> usual;  // For an attribute of our own operator.
};

Declared declared(const OpDef& op, std::string_view name) {
  const std::unique_ptr<BoundOp> plain = op.make();
  Words names;
  for (const Field& field : plain->fields()) {
    if (field.name == name) return {typeOf(valueOf(field)), valueOf(field)};
    names.emplace_back(field.name);
  }
  const GenericOperator* generic = findGenericOperator(op.name);
  for (std::size_t k = 0; generic != nullptr && k < generic->overloads.size(); ++k) {
    for (const ArgumentSchema& argument : generic->overloads[k].arguments) {
      if (argument.takesTensors()) continue;
      if (argument.name == name) return {typeOf(argument)};
      names.push_back(argument.name);
    }
  }
  require(!names.empty(), op.name, " takes no attributes");
  refuse(op.name, " has no attribute ", quote(name), "; ", suggest(name, names));
}

// Nothing if the call leaves it out, or has no such attribute.
std::optional<Literal> givenIn(const Scene& scene, const std::string& name,
                               const Declared& declared) {
  if (!scene.graph[scene.node].isGeneric())
    return declared.usual ? std::optional(attributeAt(scene.graph, scene.node, name))
                          : std::nullopt;
  const Attributes& attributes = scene.graph.program()[scene.node].node()->attributes;
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found != attributes.end() ? std::optional(found->value) : std::nullopt;
}

}  // namespace

Expression attributeOf(const OpDef& op, const std::string& name) {
  const Declared attribute = declared(op, name);
  return {attribute.type, [name, attribute](const Scene& scene) -> Datum {
            std::optional<Literal> value = givenIn(scene, name, attribute);
            if (!value) value = attribute.usual;
            // Another overload may give the name another type.
            return value && typeOf(*value) == attribute.type ? datumOf(*value) : Absent{};
          }};
}

Expression isChanged(const OpDef& op, const std::string& name) {
  return {Type::truth, [name, attribute = declared(op, name)](const Scene& scene) -> Datum {
            const std::optional<Literal> value = givenIn(scene, name, attribute);
            return value && value != attribute.usual;
          }};
}

}  // namespace opdrift
