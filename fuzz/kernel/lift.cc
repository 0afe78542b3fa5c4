#include "fuzz/kernel/lift.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/ir/edit.h"
#include "core/lower/lower.h"

namespace opdrift::kernel {
namespace {

using Recorded = std::vector<RecordedArgument>;

Graph graphOf(const OpDef& op, const Recorded& arguments) {
  Graph graph;
  Node node{std::string(op.name)};
  const std::unique_ptr<BoundOp> blank = op.make();
  const Fields fields = blank->fields();
  for (const RecordedArgument& argument : arguments) {
    if (const auto* type = std::get_if<TensorType>(&argument.value)) {
      Input input = plainInput(*type);
      input.contents.fill.seed = graph.size() + 1;
      if (!isFloat(type->dtype)) input.contents.fill.arguments = {0, 1};
      input.requiresGrad = isFloat(type->dtype) && op.roleOf(graph.size()) != Role::constant;
      node.operands.push_back(graph.add({strCat('x', graph.size()), std::move(input)}));
    }
    const std::string name = argument.name == "kernel_size" ? "kernel" : argument.name;
    const auto* literal = std::get_if<Literal>(&argument.value);
    if (literal != nullptr && !argument.isDefault &&
        std::ranges::count(fields, name, &Field::name) > 0)
      node.attributes.push_back({name, *literal});
  }
  const ValueId id = graph.add({"y", std::move(node)});
  if (graph[id].needsGrad) graph.setCotangent(id, plainInput(graph[id].type));
  return graph;
}

bool isSame(const Argument::Value& ours, const Literal& theirs) {
  return std::visit(
      []<class A, class B>(const A& a, const B& b) {
        if constexpr (std::is_arithmetic_v<A> && std::is_arithmetic_v<B>) {
          return static_cast<double>(a) == static_cast<double>(b);
        } else if constexpr (std::is_same_v<A, B>) {
          return a == b;
        } else {
          return false;
        }
      },
      ours, theirs);
}

bool makesCall(const Graph& graph, const Recorded& arguments) {
  const Lowered lowered = lower(graph);
  const std::span<const Step> steps = lowered.forwardOf(graph.lastNode());
  const auto* call = steps.size() == 1 ? std::get_if<AtenCall>(&steps[0].action) : nullptr;
  if (call == nullptr) return false;
  ValueId tensors = 0;
  return std::ranges::all_of(arguments, [&](const RecordedArgument& recorded) {
    const std::string_view name =
        recorded.name == "input" ? "self" : std::string_view(recorded.name);
    const auto ours = std::ranges::find(call->arguments, name, &Argument::name);
    if (ours == call->arguments.end()) return recorded.isDefault;
    if (const auto* literal = std::get_if<Literal>(&recorded.value))
      return isSame(ours->value, *literal);
    if (std::holds_alternative<std::monostate>(recorded.value))
      return std::holds_alternative<std::monostate>(ours->value);
    const auto* tensor = std::get_if<TensorRef>(&ours->value);
    return tensor != nullptr && *tensor == lowered.values[tensors++].tensor;
  });
}

}  // namespace

std::optional<Graph> lift(std::string_view name, const Recorded& arguments) {
  const OpDef* op = findOwnOperator(name);
  if (op == nullptr || !op->hasReference) return std::nullopt;
  try {
    Graph graph = graphOf(*op, arguments);
    if (makesCall(graph, arguments)) return graph;
  } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): ours takes less than ATen's.
  }
  return std::nullopt;
}

}  // namespace opdrift::kernel
