#include "core/reduce/narrow.h"

#include "core/ir/edit.h"
#include "core/reduce/variants.h"
#include "core/reference/reference.h"

namespace opdrift {
namespace {

Input holding(const HostTensor& tensor, bool requiresGrad) {
  Input input{tensor.type, {{FillKind::values, tensor.values}}, requiresGrad};
  roundAll(tensor.type.dtype, input.contents.fill.arguments);
  return input;
}

std::optional<Graph> partAt(const Graph& graph, const Trace& trace, ValueId id, bool isAlone) {
  Program program = graph.program();
  program[0].training.reset();
  for (const ValueId operand : graph.operandIds(id)) {
    if (isAlone && graph[operand].op != nullptr)
      program[operand] = {program[operand].name,
                          holding(*trace[operand].value, graph[operand].needsGrad)};
  }
  if (trace[id].gradient && !graph[id].uses.empty())
    program[id].cotangent = holding(*trace[id].gradient, false);
  return mended(keepAncestors(std::move(program), id));
}

}  // namespace

std::vector<Graph> partsOf(const Graph& graph) {
  const Trace trace = runReference(graph, startingTrace(graph.program()));
  std::vector<Graph> parts;
  for (const bool isAlone : {true, false}) {
    for (ValueId id = 0; id < graph.size(); ++id) {
      if (graph[id].op == nullptr) continue;
      std::optional<Graph> part = partAt(graph, trace, id, isAlone);
      if (part && (isAlone || part->nodeCount() > 1) && part->nodeCount() < graph.nodeCount())
        parts.push_back(std::move(*part));
    }
  }
  return parts;
}

}  // namespace opdrift
