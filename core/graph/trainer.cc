#include "core/graph/trainer.h"

namespace opdrift {

Trainer::Trainer(const Graph& graph) : graph_(graph) {
  if (graph.training() == nullptr) return;
  const int buffers = findOperator(graph.training()->optimizer).minOperands - 2;
  for (const ValueId id : graph.parameters()) {
    const Input& input = *graph.program()[id].input();
    std::vector<Values> state(1 + buffers, Values(input.type.elements()));
    state[0] = materialize(input.contents, input.type).values;
    parameters_.push_back({id, std::move(state)});
  }
}

std::optional<Graph> Trainer::after(const Trace& trace) {
  if (parameters_.empty() || ++programs_ == 2 * graph_.training()->steps) return std::nullopt;
  return programs_ % 2 == 1 ? updateAfter(trace) : modelAfter(trace);
}

Input Trainer::inputOf(const Parameter& parameter, const Values& values) const {
  const Input& first = *graph_.program()[parameter.id].input();
  Layout layout = first.contents.layout;
  layout.expanded.clear();
  return {first.type, {{FillKind::values, values}, {}, std::move(layout)}};
}

Graph Trainer::updateAfter(const Trace& model) {
  const Training& training = *graph_.training();
  const OpDef& op = findOperator(training.optimizer);
  Graph graph;
  for (Parameter& parameter : parameters_) {
    const SharedTensor& gradient = model[parameter.id].gradient;
    require(gradient != nullptr && gradient->type == graph_[parameter.id].type,
            "a parameter got no gradient");
    const int number = graph.nodeCount() + 1;
    Node node{training.optimizer, {}, training.attributes};
    node.attributes.push_back({"step", (programs_ + 1) / 2});
    for (int k = 0; k < op.minOperands; ++k) {
      const Values& values = k == 1 ? gradient->values : parameter.state[std::max(k - 1, 0)];
      node.operands.push_back(
          graph.add({strCat(op.operands[k], number), inputOf(parameter, values)}));
    }
    parameter.update = graph.add({strCat("updated", number), std::move(node)});
  }
  return graph;
}

Graph Trainer::modelAfter(const Trace& update) {
  Program program = untrained(graph_).program();
  for (Parameter& parameter : parameters_) {
    const SharedTensor& updated = update[parameter.update].value;
    require(updated && updated->values.size() == parameter.state.size() * parameter.state[0].size(),
            "a parameter was not updated");
    auto row = updated->values.begin();
    for (Values& values : parameter.state) {
      values.assign(row, row + std::ssize(values));
      row += std::ssize(values);
    }
    program[parameter.id].input()->contents = inputOf(parameter, parameter.state[0]).contents;
  }
  // Each step draws a new mask.
  for (Statement& statement : program) {
    if (statement.node() == nullptr) continue;
    for (Attribute& attribute : statement.node()->attributes) {
      if (attribute.name == "seed") std::get<Index>(attribute.value) ^= programs_ / 2;
    }
  }
  return Graph(std::move(program));
}

Graph untrained(const Graph& graph) {
  Program program = graph.program();
  program[0].training.reset();
  return Graph(std::move(program));
}

}  // namespace opdrift
