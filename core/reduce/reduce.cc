#include "core/reduce/reduce.h"

#include <unordered_set>
#include <utility>

#include "core/ir/print.h"
#include "core/reduce/cost.h"
#include "core/reduce/passes.h"
#include "core/reduce/variants.h"

namespace opdrift {
namespace {

// Compared from left to right. Every accepted step lowers it, so reduction ends.
struct Cost {
  int nodes = 0;
  int tensors = 0;
  double elements = 0;
  int axes = 0;
  std::size_t attributes = 0;
  double attributeSize = 0;
  double layouts = 0;
  int promotions = 0;
  int dtype = 0;
  double values = 0;

  auto operator<=>(const Cost&) const = default;
};

Cost totalCostOf(const Graph& graph) {
  Cost cost{graph.nodeCount()};
  Program program = graph.program();
  for (ValueId id = 0; id < graph.size(); ++id) {
    cost.elements += extentOf(graph[id].type.shape);
    if (const Node* node = program[id].node()) {
      cost.tensors += static_cast<int>(node->operands.size());
      const CallOptions& callOptions = node->callOptions;
      cost.attributes += node->attributes.size() + (callOptions.via == CallVariant::plain ? 0 : 1) +
                         (callOptions.within == ControlFlow::nothing ? 0 : 1) +
                         (callOptions.ask == LeakProbe{} ? 0 : 1);
      cost.layouts += costOf(node->callOptions.layout);
      cost.attributes += static_cast<std::size_t>(callOptions.check);
      for (const Binding& binding : node->bindings) cost.attributes += binding.wrappers.size();
      if (graph[id].op->roleOf(1) == Role::promoted && node->operands.size() > 1)
        cost.promotions +=
            graph[node->operands[0]].type.dtype != graph[node->operands[1]].type.dtype;
      cost.attributeSize += costOf(Literal(node->callOptions.wrongShape)) +
                            static_cast<double>(callOptions.leadingZeroRows + callOptions.threads);
      for (const Attribute& attribute : node->attributes)
        cost.attributeSize += costOf(attribute.value);
    }
  }
  for (const Input* tensor : tensorsOf(program)) {
    cost.tensors += tensor->requiresGrad ? 2 : 1;
    cost.axes += tensor->type.rank();
    cost.layouts += costOf(tensor->contents.layout);
    cost.dtype += tensor->type.dtype == DType::f32 ? 0 : 1 + static_cast<int>(tensor->type.dtype);
    cost.values += costOf(tensor->contents);
  }
  return cost;
}

}  // namespace

Candidate reduce(Candidate specimen, const Predicate& holds,
                 const std::function<bool()>& shouldStop) {
  std::unordered_set<std::uint64_t> tried;
  Cost cost = totalCostOf(specimen.graph);
  std::optional<Candidate> simpler;
  const Attempt attempt = [&](Program program) {
    if (shouldStop()) return true;
    std::optional<Graph> graph = repaired(std::move(program));
    if (!graph || !(totalCostOf(*graph) < cost) ||
        !tried.insert(hashOf(print(graph->program()))).second)
      return false;
    if (const std::optional<ValueId> culprit = holds(*graph))
      simpler = {std::move(*graph), *culprit};
    return simpler.has_value();
  };
  for (bool changed = true; changed && !shouldStop();) {
    changed = false;
    for (const Simplification pass :
         {useInnerCall, cutAfterCulprit, cutBeforeCulprit, dropNodes, dropGradients, dropOperands,
          simplifyCallOptions, simplifyLayouts, shrinkAxes, dropAxes, simplifyAttributes,
          simplifyDType, simplifyValues}) {
      while (pass(specimen, attempt) && simpler) {
        specimen = *std::exchange(simpler, std::nullopt);
        cost = totalCostOf(specimen.graph);
        changed = true;
      }
    }
  }
  return {Graph(withPlainNames(specimen.graph)), specimen.culprit};
}

}  // namespace opdrift
