#include "core/reduce/narrow.h"

#include <utility>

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
  return repaired(keepAncestors(std::move(program), id));
}

// The same gradient, by way of an exact second node.
std::optional<Graph> withCompanion(Program program) {
  if (!program.back().cotangent) return std::nullopt;
  Statement negation{unusedName(program), Node{"neg", {static_cast<ValueId>(program.size() - 1)}},
                     std::exchange(program.back().cotangent, std::nullopt)};
  program.push_back(std::move(negation));
  return repaired(std::move(program));
}

}  // namespace

std::vector<Graph> partsOf(const Graph& graph, bool isOfGradient) {
  const Trace trace = runReference(graph, startingTrace(graph.program()));
  std::vector<Graph> parts;
  const auto addEach = [&](const auto& partFor) {
    for (ValueId id = 0; id < graph.size(); ++id) {
      if (graph[id].op == nullptr) continue;
      if (std::optional<Graph> part = partFor(id)) parts.push_back(std::move(*part));
    }
  };
  addEach([&](ValueId id) { return partAt(graph, trace, id, true); });
  if (isOfGradient) {
    addEach([&](ValueId id) {
      const std::optional<Graph> alone = partAt(graph, trace, id, true);
      return alone ? withCompanion(alone->program()) : std::nullopt;
    });
  }
  addEach([&](ValueId id) {
    std::optional<Graph> part = partAt(graph, trace, id, false);
    if (part && (part->nodeCount() == 1 || part->nodeCount() == graph.nodeCount())) part.reset();
    return part;
  });
  return parts;
}

Graph leakProbeAlone(const Graph& graph, ValueId id) {
  const TensorType& type = graph[id].type;
  return Graph({{"x", Input{type, {{FillKind::constant, {1}}}}},
                {"y", Node{"reshape",
                           {0},
                           {{"shape", Shape{type.elements()}}},
                           {.ask = graph.callOptionsOf(id).ask}}}});
}

}  // namespace opdrift
