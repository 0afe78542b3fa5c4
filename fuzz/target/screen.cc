#include "fuzz/target/screen.h"

#include "core/graph/batch.h"
#include "core/ir/edit.h"
#include "oracles/chebyshev.h"

namespace opdrift {
namespace {

bool isComparable(const ExpectedTensor& expected, const Precision& precision) {
  const Comparison withItself = compare(expected, expected.value, precision);
  return withItself.excused == 0 && !withItself.isBlind;
}

}  // namespace

Graph forwardPassOf(Program program) {
  program[0].training.reset();
  for (Statement& statement : program) {
    statement.cotangent.reset();
    if (Input* input = statement.input()) input->requiresGrad = false;
  }
  return Graph(std::move(program));
}

std::optional<Graph> comparablePart(Graph graph, PropagatedBounds::Terms terms) {
  if (!graph.hasReference() || hasGenericCall(graph.program())) return graph;
  if (needsEagerMode(graph)) return std::nullopt;
  const Trace start = startingTrace(graph.program());
  const PropagatedBounds bounds(graph, start, terms);
  const std::vector<bool> reached = graph.reachedByBackward();
  bool areGradientsComparable = true;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph.isEnd(id) && !isComparable(bounds.result(id), bounds.precisionOf(id)))
      return std::nullopt;
    if (graph[id].op == nullptr && reached[id] &&
        !isComparable(bounds.gradient(id), bounds.precisionOf(id)))
      areGradientsComparable = false;
  }
  return areGradientsComparable ? graph : forwardPassOf(graph.program());
}

}  // namespace opdrift
