#include "core/backends/torch/dispatch.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include "core/backends/torch/transfer.h"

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
  const auto [entry, isNew] = known.try_emplace(cat(call.name, hasOut ? '>' : '.', call.overload));
  if (isNew) {
    const auto plain =
        c10::Dispatcher::singleton().findSchema({"aten::" + call.name, call.overload});
    if (plain) entry->second = hasOut ? findOutForm(*plain) : plain;
  }
  if (!entry->second) throw std::runtime_error(cat(kNoSuchOperator, entry->first));
  return *entry->second;
}

std::vector<at::Tensor> dispatchOne(const AtenCall& call, const Tensors& tensors,
                                    at::TensorList steps) {
  const auto from = [&](int first) {
    constexpr int kFirstStep = AtenCall::Tensor::kFirstStep;
    return first < kFirstStep ? at::TensorList(tensors.operands).slice(first)
                              : steps.slice(first - kFirstStep);
  };
  const auto box = [&]<class Argument>(const Argument& argument) -> c10::IValue {
    if constexpr (std::is_same_v<Argument, std::monostate>) {
      return {};
    } else if constexpr (std::is_same_v<Argument, AtenCall::Tensor>) {
      const std::array others{&tensors.cotangent, &tensors.result, &tensors.indices};
      return argument.operand >= 0 ? from(argument.operand)[0] : *others[-1 - argument.operand];
    } else if constexpr (std::is_same_v<Argument, AtenCall::Tensors>) {
      const at::TensorList list = from(argument.first).slice(0, argument.count);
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
  for (c10::IValue& result : stack) results.push_back(std::move(result).toTensor());
  return results;
}

}  // namespace

std::vector<at::Tensor> dispatch(const AtenCall& call, const Tensors& tensors) {
  std::vector<at::Tensor> steps;
  steps.reserve(call.steps.size());
  for (const AtenCall& step : call.steps) {
    const std::vector<at::Tensor> results = dispatchOne(step, tensors, steps);
    steps.push_back(results.empty() ? at::Tensor() : results[0]);
  }
  return dispatchOne(call, tensors, steps);
}

}  // namespace opdrift::libtorch
