#include "core/emit/generic_script.h"

#include <utility>

#include "core/graph/generic_call.h"
#include "core/ops/generic/operators.h"

namespace opdrift {
namespace {

// A derivative's operands must not track gradients themselves, and may not be expanded.
Graph withPlainLeaves(const Graph& graph, ValueId id) {
  Program program = graph.program();
  const CallOptions call = std::exchange(program[id].node()->callOptions, {});
  for (const ValueId operand : genericCallsOf(graph).inputs) {
    Input* input = program[operand].input();
    if (input == nullptr) continue;
    input->requiresGrad = false;
    if (call.checksDerivative() || call.check == CrossCheck::vmap) {
      if (input->contents.layout.expanded.empty()) continue;
      input->contents.fill = {FillKind::values, materialize(input->contents, input->type).values};
      input->contents.patches.clear();
      input->contents.layout.expanded.clear();
    }
  }
  for (Statement& statement : program) statement.cotangent.reset();
  return Graph(std::move(program));
}

}  // namespace

Setting::Setting(const Graph& whole, const Check& ofCall)
    : graph(withPlainLeaves(whole, ofCall.node)), check(ofCall) {
  check.role.reset();
  check.watchesOperand = false;
  check.node = -1;
}

LoweredCall lowerForScript(const Graph& graph, CallStyle style, const Check& check) {
  const std::string device = keepsLayouts(style) || needsCuda(graph) ? check.device : "cpu";
  return lowerGenericCalls(graph, style, style == CallStyle::meta ? "meta" : device);
}

CallStyle styleOfPlainWitness(const Graph& graph, const Check& check) {
  const GenericOperator& op = *graph[check.node].op->generic;
  const bool repeats =
      isRandom(op, *graph[check.node].overload) || op.constraints.has(Trait::strided);
  return repeats && !check.expected.empty() ? CallStyle::asWritten : CallStyle::plain;
}

}  // namespace opdrift
