// Passes that remove nodes, operands and gradients.

#include <algorithm>

#include "core/ir/edit.h"
#include "core/reduce/inner.h"
#include "core/reduce/passes.h"
#include "core/reduce/variants.h"
#include "core/reference/reference.h"

namespace opdrift {
namespace {

// Offers tensors to stand in for one that the graph computes: ordinary values or the reference's
// own, in each layout that a kernel might have given it.
bool offerStandIns(const HostTensor& computed, const std::function<bool(Input)>& offer) {
  const Input faithful{computed.type, {{FillKind::values, computed.values}}};
  return std::ranges::any_of(simpleLayouts(computed.type.rank()), [&](const Layout& layout) {
    Input plain = plainInput(computed.type);
    plain.contents.layout = layout;
    return offer(plain) || offer(withLayout(faithful, layout));
  });
}

Trace referenceOf(const Graph& graph) {
  return runReference(graph, startingTrace(graph.program()));
}

// Without the nodes that were used and no longer are.
Program withoutOrphans(Program program, const Graph& before) {
  std::vector<bool> keep(program.size());
  for (ValueId id = before.size() - 1; id >= 0; --id) {
    const Node* node = program[id].node();
    keep[id] = keep[id] || (node != nullptr && before[id].uses.empty());
    if (!keep[id] || node == nullptr) continue;
    for (const ValueId operand : node->operands) keep[operand] = true;
  }
  return keepOnly(std::move(program), keep);
}

}  // namespace

bool useInnerCall(const Candidate& specimen, const Attempt& attempt) {
  return std::ranges::any_of(innerPrograms(specimen.graph, specimen.culprit),
                             [&](const Graph& inner) { return attempt(inner.program()); });
}

bool cutAfterCulprit(const Candidate& specimen, const Attempt& attempt) {
  const Graph& graph = specimen.graph;
  const ValueId culprit = specimen.culprit;
  if (culprit < 0) return false;
  Program program = keepAncestors(graph.program(), culprit);
  if (std::ssize(program) == graph.size()) return false;
  if (attempt(program)) return true;
  if (!graph.reachedByBackward()[culprit]) return false;
  return offerStandIns(*referenceOf(graph)[culprit].gradient, [&](Input cotangent) {
    program.back().cotangent = std::move(cotangent);
    return attempt(program);
  });
}

bool cutBeforeCulprit(const Candidate& specimen, const Attempt& attempt) {
  const Graph& graph = specimen.graph;
  if (graph.nodeCount() == 1) return false;
  const Trace trace = referenceOf(graph);
  // From the end, so the culprit's own operands come first.
  for (ValueId id = graph.size() - 1; id >= 0; --id) {
    if (graph[id].op == nullptr || graph[id].isGeneric() || graph[id].uses.empty() ||
        id == specimen.culprit)
      continue;
    const auto offer = [&](Input input) {
      Program program = graph.program();
      input.requiresGrad = graph[id].needsGrad;
      program[id] = {program[id].name, std::move(input)};
      return attempt(withoutOrphans(std::move(program), graph));
    };
    if (offerStandIns(*trace[id].value, offer)) return true;
  }
  return false;
}

bool dropNodes(const Candidate& specimen, const Attempt& attempt) {
  const Graph& graph = specimen.graph;
  for (ValueId id = graph.size() - 1; id >= 0; --id) {
    if (graph[id].op == nullptr) continue;
    for (const ValueId heir : graph.operandIds(id)) {
      Program program = graph.program();
      for (const Use use : graph[id].uses) program[use.node].node()->operands[use.operand] = heir;
      if (!program[heir].cotangent && graph[heir].op != nullptr)
        program[heir].cotangent = program[id].cotangent;
      std::vector<bool> keep(graph.size(), true);
      keep[id] = false;
      if (attempt(keepOnly(std::move(program), keep))) return true;
    }
  }
  return false;
}

bool dropGradients(const Candidate& specimen, const Attempt& attempt) {
  for (ValueId id = 0; id < specimen.graph.size(); ++id) {
    Program program = specimen.graph.program();
    program[id].cotangent.reset();
    if (Input* input = program[id].input()) input->requiresGrad = false;
    if (attempt(std::move(program))) return true;
  }
  return false;
}

bool dropOperands(const Candidate& specimen, const Attempt& attempt) {
  for (ValueId id = 0; id < specimen.graph.size(); ++id) {
    Program program = specimen.graph.program();
    Node* node = program[id].node();
    if (node == nullptr) continue;
    if (node->isGeneric()) {
      for (Node& plainer : withPlainerBindings(*node)) {
        *node = std::move(plainer);
        if (attempt(program)) return true;
      }
      continue;
    }
    node->operands.pop_back();
    if (attempt(std::move(program))) return true;
  }
  return false;
}

}  // namespace opdrift
