#include "core/backends/libtorch/schemas.h"

#include <ATen/core/dispatch/Dispatcher.h>

namespace opdrift::libtorch {
namespace {

using Kind = c10::TypeKind;

ArgumentType elementTypeOf(const c10::Type& type) {
  switch (type.kind()) {
    case Kind::TensorType:
      return ArgumentType::tensor;
    case Kind::IntType:
    case Kind::SymIntType:
      return ArgumentType::integer;
    case Kind::FloatType:
      return ArgumentType::real;
    case Kind::NumberType:
      return ArgumentType::scalar;
    case Kind::BoolType:
    case Kind::SymBoolType:
      return ArgumentType::boolean;
    case Kind::StringType:
      return ArgumentType::word;
    case Kind::ScalarTypeType:
      return ArgumentType::dtype;
    case Kind::MemoryFormatType:
      return ArgumentType::memoryFormat;
    case Kind::DeviceObjType:
      return ArgumentType::device;
    default:
      return ArgumentType::other;
  }
}

ArgumentType typeOf(const c10::Type& type) {
  if (type.kind() == Kind::OptionalType) return typeOf(*type.containedType(0));
  if (type.kind() != Kind::ListType) return elementTypeOf(type);
  const c10::Type& element = *type.containedType(0);
  switch (typeOf(element)) {
    case ArgumentType::tensor:
      return element.kind() == Kind::OptionalType ? ArgumentType::optionalTensorList
                                                  : ArgumentType::tensorList;
    case ArgumentType::integer:
      return ArgumentType::integerList;
    case ArgumentType::real:
      return ArgumentType::realList;
    case ArgumentType::scalar:
      return ArgumentType::scalarList;
    case ArgumentType::boolean:
      return ArgumentType::booleanList;
    default:
      return ArgumentType::other;
  }
}

Schema describe(const c10::OperatorHandle& op, std::string name) {
  using Key = c10::DispatchKey;
  Schema schema{std::move(name), op.schema().overload_name()};
  schema.arguments.reserve(op.schema().arguments().size());
  for (const c10::Argument& argument : op.schema().arguments()) {
    const c10::AliasInfo* alias = argument.alias_info();
    schema.arguments.push_back(
        {argument.name(), typeOf(*argument.real_type()),
         argument.type()->kind() == Kind::OptionalType, argument.default_value().has_value(),
         alias != nullptr && alias->isWrite(), argument.is_out(), argument.N().value_or(0)});
  }
  for (const c10::Argument& result : op.schema().returns())
    schema.returns.push_back(typeOf(*result.real_type()));
  const auto hasAny = [&](std::initializer_list<Key> keys) {
    return std::ranges::any_of(keys, [&](Key key) { return op.hasKernelForDispatchKey(key); });
  };
  schema.hasKernel = hasAny(
      {Key::CPU, Key::CompositeExplicitAutograd, Key::CompositeExplicitAutogradNonFunctional});
  schema.runsOnCpu = schema.hasKernel || hasAny({Key::CompositeImplicitAutograd});
  schema.hasSparseKernel = hasAny({Key::SparseCPU, Key::SparseCsrCPU});
  const auto& returns = op.schema().returns();
  schema.isView = returns.size() == 1 && returns[0].alias_info() != nullptr &&
                  !returns[0].alias_info()->isWrite();
  schema.isCore = op.hasTag(at::Tag::core);
  schema.isRandom = op.hasTag(at::Tag::nondeterministic_seeded);
  schema.isPointwise = op.hasTag(at::Tag::pointwise);
  return schema;
}

}  // namespace

std::vector<Schema> readSchemas() {
  constexpr std::string_view kNamespace = "aten::";
  std::vector<Schema> schemas;
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    if (!name.name.starts_with(kNamespace)) continue;
    if (const auto op = c10::Dispatcher::singleton().findSchema(name))
      schemas.push_back(describe(*op, name.name.substr(kNamespace.size())));
  }
  return schemas;
}

}  // namespace opdrift::libtorch
