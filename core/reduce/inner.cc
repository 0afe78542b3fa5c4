#include "core/reduce/inner.h"

#include "core/ir/edit.h"

namespace opdrift {
namespace {

Graph withInnerCall(const Graph& graph, ValueId id, const InnerCall& call) {
  const Statement& outer = graph.program()[id];
  Program program(graph.program().begin(), graph.program().begin() + id);
  for (Statement& statement : program) statement.cotangent.reset();
  const auto append = [&](std::variant<Input, Node> definition) {
    program.push_back({unusedName(program), std::move(definition)});
    return static_cast<ValueId>(program.size()) - 1;
  };
  Node node{call.op, {}, call.attributes};
  for (const InnerCall::Source source : call.sources) {
    const bool isCotangent = source.operand == InnerCall::kCotangent;
    require(!isCotangent || outer.cotangent, "the node has no cotangent of its own");
    const ValueId value =
        isCotangent ? append(*outer.cotangent) : outer.node()->operands[source.operand];
    node.operands.push_back(
        source.transposed ? append(Node{"permute", {value}, {{"dims", Shape{1, 0}}}}) : value);
  }
  const ValueId last = append(std::move(node));
  Graph inner(keepAncestors(std::move(program), last));
  const ValueId end = inner.size() - 1;
  if (inner[end].needsGrad && graph.reachedByBackward()[id])
    inner.setCotangent(end, plainInput(inner[end].type));
  return inner;
}

}  // namespace

std::vector<Graph> innerPrograms(const Graph& graph, ValueId id) {
  std::vector<Graph> programs;
  if (id < 0 || graph[id].op == nullptr || graph[id].isInvalid) return programs;
  for (const InnerCall& call :
       graph[id].boundOp->innerCalls(graph.operandsOf(*graph.program()[id].node()))) {
    try {
      programs.push_back(withInnerCall(graph, id, call));
    } catch (const BadInput&) {
      continue;  // This call cannot be written as a program here.
    }
  }
  return programs;
}

}  // namespace opdrift
