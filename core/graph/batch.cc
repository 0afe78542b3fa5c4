#include "core/graph/batch.h"

#include <algorithm>

#include "core/ir/edit.h"
#include "core/ir/limits.h"

namespace opdrift {
namespace {

bool hasBackwardPass(const Graph& graph) {
  return std::ranges::any_of(graph.program(),
                             [](const Statement& each) { return each.cotangent.has_value(); });
}

Trace slice(const Trace& whole, ValueId first, ValueId size) {
  const auto start = whole.entries.begin() + first;
  return {.entries = {start, start + size}, .stage = whole.stage};
}

}  // namespace

bool needsEagerMode(const Graph& graph) {
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == nullptr || graph[id].isGeneric()) continue;
    if (graph.callOptionsOf(id).via == CallVariant::out || graph[id].boundOp->needsEagerMode())
      return true;
  }
  return false;
}

bool isBatchable(const Graph& graph) {
  return graph.nodeCount() > 0 && graph.training() == nullptr && !hasGenericCall(graph.program()) &&
         !needsEagerMode(graph);
}

bool mayShareBatch(const Graph& one, const Graph& other) {
  return hasBackwardPass(one) == hasBackwardPass(other) && one.threads() == other.threads();
}

Graph batchOf(std::span<const Graph> graphs) {
  Graph batch;
  for (const Graph& graph : graphs) {
    const ValueId first = batch.size();
    for (Statement statement : graph.program()) {
      statement.name = strCat(statement.node() != nullptr ? 'y' : 'x', batch.size());
      if (Node* node = statement.node()) {
        for (ValueId& operand : node->operands) operand += first;
      }
      batch.add(std::move(statement));
    }
  }
  require(
      batch.nodeCount() <= limits::kNodes && batch.size() - batch.nodeCount() <= limits::kInputs,
      "the batch has too many statements");
  return batch;
}

std::vector<Trace> unbatch(const Trace& whole, std::span<const Graph> graphs) {
  std::vector<Trace> traces;
  ValueId first = 0;
  for (const Graph& graph : graphs) {
    Trace& own = traces.emplace_back(slice(whole, first, graph.size()));
    for (const Trace& stage : whole.stages) own.stages.push_back(slice(stage, first, graph.size()));
    first += graph.size();
  }
  return traces;
}

}  // namespace opdrift
