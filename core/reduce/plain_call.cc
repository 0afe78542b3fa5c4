#include "core/reduce/plain_call.h"

#include "core/reduce/variants.h"

namespace opdrift {

std::optional<Graph> callAlone(const Graph& graph, const Trace& trace, ValueId id,
                               Layouts layouts) {
  if (graph[id].op == nullptr) return std::nullopt;
  const auto listed = [&](const HostTensor& tensor, bool requiresGrad, const Input* original) {
    if (layouts == Layouts::given && original != nullptr) return *original;
    return Input{tensor.type, {{FillKind::values, tensor.values}}, requiresGrad};
  };
  const std::vector<bool> reached = graph.reachedByBackward();
  Program program;
  Node node = *graph.program()[id].node();
  if (layouts == Layouts::contiguous) node.callOptions.layout = {};
  for (ValueId& operand : node.operands) {
    if (!trace[operand].value) return std::nullopt;
    program.push_back({strCat('x', program.size()), listed(*trace[operand].value, reached[operand],
                                                           graph.program()[operand].input())});
    operand = static_cast<ValueId>(program.size()) - 1;
  }
  program.push_back({"y", std::move(node)});
  const auto& cotangent = graph.program()[id].cotangent;
  if (trace[id].gradient)
    program.back().cotangent = listed(*trace[id].gradient, false,
                                      cotangent && graph[id].uses.empty() ? &*cotangent : nullptr);
  return repaired(std::move(program));
}

}  // namespace opdrift
