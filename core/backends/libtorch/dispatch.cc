#include "core/backends/libtorch/dispatch.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include "core/backends/libtorch/transfer.h"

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
  static auto& known = *new std::unordered_map<std::string, Handle>;
  const auto [entry, isNew] =
      known.try_emplace(strCat(call.name, hasOut ? '>' : '.', call.overload));
  if (isNew) {
    const auto plain =
        c10::Dispatcher::singleton().findSchema({"aten::" + call.name, call.overload});
    if (plain) entry->second = hasOut ? findOutForm(*plain) : plain;
  }
  if (!entry->second) throw std::runtime_error(strCat(kNoSuchOperator, entry->first));
  return *entry->second;
}

// The results of each earlier step.
using Steps = std::vector<std::vector<at::Tensor>>;

std::vector<at::Tensor> dispatchOne(const AtenCall& call, const Tensors& tensors,
                                    const Steps& steps) {
  const auto tensorAt = [&](int number, int result = 0) -> const at::Tensor& {
    constexpr int kFirstStep = AtenCall::Tensor::kFirstStep;
    if (number >= kFirstStep) return steps[number - kFirstStep][result];
    const std::array others{&tensors.cotangent, &tensors.result, &tensors.indices};
    return number >= 0 ? tensors.operands[number] : *others[-1 - number];
  };
  const auto box = [&]<class Argument>(const Argument& argument) -> c10::IValue {
    if constexpr (std::is_same_v<Argument, std::monostate>) {
      return {};
    } else if constexpr (std::is_same_v<Argument, AtenCall::Tensor>) {
      return tensorAt(argument.operand, argument.result);
    } else if constexpr (std::is_same_v<Argument, AtenCall::Mask>) {
      c10::List<bool> mask;
      for (int k = 0; k < argument.gradients; ++k) mask.push_back(k == 0);
      return mask;
    } else if constexpr (std::is_same_v<Argument, AtenCall::Tensors>) {
      std::vector<at::Tensor> list(argument.count);
      for (int k = 0; k < argument.count; ++k) list[k] = tensorAt(argument.first + k);
      if (argument.parts == 1) return list;
      return list[0].as_strided({list[0].numel()}, {1}).tensor_split(argument.parts);
    } else if constexpr (std::is_same_v<Argument, DType>) {
      return scalarTypeOf(argument);
    } else {
      return argument;
    }
  };
  const c10::OperatorHandle op = find(call, tensors.out.defined());
  const auto& wanted = op.schema().arguments();
  std::vector<c10::IValue> stack;
  stack.reserve(wanted.size());
  for (const AtenCall::Argument& argument : call.arguments) {
    c10::IValue& value = stack.emplace_back(std::visit(box, argument));
    if (value.isInt() && wanted[stack.size() - 1].type()->kind() == c10::TypeKind::FloatType)
      value = static_cast<double>(value.toInt());
  }
  // Later releases add arguments, with defaults.
  while (stack.size() < wanted.size()) {
    const c10::Argument& next = wanted[stack.size()];
    stack.push_back(next.is_out() ? tensors.out : next.default_value().value());
  }
  op.callBoxed(stack);
  std::vector<at::Tensor> results;
  results.reserve(stack.size());
  for (c10::IValue& result : stack)
    results.push_back(result.isNone() ? at::Tensor() : std::move(result).toTensor());
  return results;
}

}  // namespace

std::vector<at::Tensor> dispatch(const AtenCall& call, const Tensors& tensors) {
  Steps steps;
  steps.reserve(call.steps.size());
  for (const AtenCall& step : call.steps) steps.push_back(dispatchOne(step, tensors, steps));
  return dispatchOne(call, tensors, steps);
}

}  // namespace opdrift::libtorch
