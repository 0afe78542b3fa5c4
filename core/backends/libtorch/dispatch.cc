#include "core/backends/libtorch/dispatch.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/scalar_tensor.h>

#include "core/backends/libtorch/transfer.h"
#include "core/base/text.h"
#include "core/ops/call_lists.h"
#include "core/ops/generic/schema.h"

namespace opdrift::libtorch {
namespace {

// Old releases have an optional of their own.
using Handle = decltype(c10::Dispatcher::singleton().findSchema({"", ""}));

// The overload that takes the same arguments, and then one tensor to write.
Handle findOutForm(const c10::OperatorHandle& plain) {
  const auto& wanted = plain.schema().arguments();
  const auto sameType = [](const c10::Argument& a, const c10::Argument& b) {
    return *a.type() == *b.type();
  };
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    if (name.name != plain.schema().name()) continue;
    auto op = c10::Dispatcher::singleton().findSchema(name);
    if (!op) continue;
    const auto& arguments = op->schema().arguments();
    if (arguments.size() == wanted.size() + 1 && arguments.back().is_out() &&
        std::equal(wanted.begin(), wanted.end(), arguments.begin(), sameType))
      return op;
  }
  return {};
}

c10::OperatorHandle find(const AtenCall& call, bool hasOut) {
  static auto& known = *new std::array<std::unordered_map<std::string, Handle>, 2>;
  const auto [entry, isNew] = known[hasOut ? 1 : 0].try_emplace(call.name);
  if (isNew) {
    const auto plain = c10::Dispatcher::singleton().findSchema(
        {strCat("aten::", call.base()), strCat(call.overload())});
    const bool takesOut = plain && plain->schema().arguments().back().is_out();
    if (plain) entry->second = hasOut && !takesOut ? findOutForm(*plain) : plain;
  }
  if (!entry->second)
    throw std::runtime_error(strCat(kNoSuchOperator, call.name, hasOut ? " with out=" : ""));
  return *entry->second;
}

c10::IValue boxed(const Argument::Value& given, std::span<const at::Tensor> tensors) {
  const auto box = [&]<class Value>(const Value& value) -> c10::IValue {
    if constexpr (std::is_same_v<Value, std::monostate> || std::is_same_v<Value, From>) {
      return {};
    } else if constexpr (std::is_same_v<Value, TensorRef>) {
      return tensors[value.id];
    } else if constexpr (std::is_same_v<Value, OutputMask>) {
      c10::List<bool> mask;
      for (int k = 0; k < value.gradients; ++k) mask.push_back(k == 0);
      return mask;
    } else if constexpr (std::is_same_v<Value, TensorList>) {
      std::vector<at::Tensor> list;
      list.reserve(value.tensors.size());
      for (const TensorRef each : value.tensors)
        list.push_back(each ? tensors[each.id] : at::Tensor());
      if (value.parts == 1) return list;
      return list[0].as_strided({list[0].numel()}, {1}).tensor_split(value.parts);
    } else if constexpr (std::is_same_v<Value, DType>) {
      return scalarTypeOf(value);
    } else {
      return value;
    }
  };
  return std::visit(box, given);
}

template <class Item, class Convert>
c10::IValue listOf(const c10::IValue& given, Convert convert) {
  c10::List<Item> list;
  for (const c10::IValue& item : given.toListRef()) list.push_back(convert(item));
  return list;
}

// By name, because old releases lack some.
at::ScalarType findScalarType(std::string_view dtype) {
  for (int k = 0; k < static_cast<int>(at::ScalarType::Undefined); ++k) {
    if (c10::toString(static_cast<at::ScalarType>(k)) == scalarTypeNameOf(dtype))
      return static_cast<at::ScalarType>(k);
  }
  C10_THROW_ERROR(NotImplementedError, strCat("this release has no dtype ", dtype));
}

// Our calls have fewer types than schemas do.
void coerce(c10::IValue& value, const c10::Type& declared) {
  using Kind = c10::TypeKind;
  const Kind kind = declared.kind();
  if (value.isNone()) return;
  if (kind == Kind::OptionalType) return coerce(value, *declared.containedType(0));
  if (kind == Kind::FloatType && value.isInt()) value = static_cast<double>(value.toInt());
  if (kind == Kind::DeviceObjType) value = c10::Device(value.toStringRef());
  if (kind == Kind::MemoryFormatType && value.isString())
    value = std::ranges::find(kMemoryFormats, value.toStringRef()) - kMemoryFormats.begin();
  if (kind == Kind::ScalarTypeType && value.isString()) value = findScalarType(value.toStringRef());
  if (kind != Kind::ListType) return;
  const Kind element = declared.containedType(0)->kind();
  const auto toScalar = [](const c10::IValue& item) { return item.toScalar(); };
  if (element == Kind::NumberType) value = listOf<at::Scalar>(value, toScalar);
  if (element == Kind::FloatType)
    value =
        listOf<double>(value, [&](const c10::IValue& item) { return toScalar(item).toDouble(); });
  if (element == Kind::BoolType)
    value = listOf<bool>(value, [&](const c10::IValue& item) { return toScalar(item).toBool(); });
  if (element == Kind::OptionalType) {
    using Optional = c10::optional<at::Tensor>;
    value = listOf<Optional>(value, [](const c10::IValue& item) {
      return item.toTensor().defined() ? Optional(item.toTensor()) : Optional();
    });
  }
}

// As in Python, the first tensor answers to both names.
bool answersTo(const c10::Argument& declared, std::string_view name) {
  const auto isFirst = [](std::string_view each) { return each == "self" || each == "input"; };
  return declared.name() == name || (isFirst(name) && isFirst(declared.name())) ||
         (name == "out" && declared.is_out());
}

}  // namespace

std::vector<at::Tensor> dispatch(const AtenCall& call, std::span<const at::Tensor> tensors) {
  const c10::OperatorHandle op =
      find(call, !call.arguments.empty() && call.arguments.back().name == "out");
  std::vector<c10::IValue> stack;
  stack.reserve(op.schema().arguments().size());
  std::span<const Argument> arguments = call.arguments;
  const std::optional<Index> item = takeListItem(arguments);
  auto given = arguments.begin();
  for (const c10::Argument& declared : op.schema().arguments()) {
    if (given != arguments.end() && answersTo(declared, given->name)) {
      c10::IValue& value = stack.emplace_back(boxed((given++)->value, tensors));
      if (!value.isTensor()) coerce(value, *declared.real_type());
    } else if (declared.default_value()) {
      stack.push_back(*declared.default_value());
    } else {
      throw std::runtime_error(strCat(kNoSuchOperator, call.name, " without ", declared.name()));
    }
  }
  if (given != arguments.end())
    throw std::runtime_error(strCat(kNoSuchOperator, call.name, " with ", given->name));
  op.callBoxed(stack);
  if (item) return {stack[0].toTensorVector().at(*item)};
  std::vector<at::Tensor> results;
  results.reserve(stack.size());
  for (c10::IValue& result : stack) {
    if (result.isTensorList()) {
      std::ranges::move(result.toTensorVector(), std::back_inserter(results));
    } else if (result.isScalar()) {
      results.push_back(at::scalar_tensor(result.toScalar(), at::dtype(result.toScalar().type())));
    } else {
      results.push_back(result.isTensor() ? std::move(result).toTensor() : at::Tensor());
    }
  }
  return results;
}

}  // namespace opdrift::libtorch
