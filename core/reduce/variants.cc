#include "core/reduce/variants.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/ir/edit.h"

namespace opdrift {

std::vector<Input*> tensorsOf(Program& program) {
  std::vector<Input*> tensors;
  for (Statement& statement : program) {
    if (Input* input = statement.input()) tensors.push_back(input);
    if (statement.cotangent) tensors.push_back(&*statement.cotangent);
  }
  return tensors;
}

std::optional<Graph> repaired(Program program) {
  Graph graph;
  try {
    for (Statement& statement : withoutUnusedInputs(std::move(program))) {
      std::optional<Input> cotangent = std::exchange(statement.cotangent, std::nullopt);
      const ValueId id = graph.add(std::move(statement));
      if (!cotangent || !graph[id].needsGrad || graph[id].op == nullptr) continue;
      resize(*cotangent, graph[id].type.shape);
      cotangent->type.dtype = graph[id].type.dtype;
      graph.setCotangent(id, std::move(*cotangent));
    }
  } catch (const BadInput&) {
    return std::nullopt;
  }
  if (graph.size() == 0) return std::nullopt;
  return graph;
}

std::vector<Node> withPlainerBindings(const Node& node) {
  std::vector<Node> nodes;
  const auto erase = [](Node& from, Index k, Index count) {
    from.operands.erase(from.operands.begin() + k, from.operands.begin() + k + count);
    from.bindings.erase(from.bindings.begin() + k, from.bindings.begin() + k + count);
  };
  for (Index k = 0; k < std::ssize(node.bindings); ++k) {
    const Binding& binding = node.bindings[k];
    if (binding.isImaginary) continue;
    const bool isComplex = k + 1 < std::ssize(node.bindings) && node.bindings[k + 1].isImaginary;
    erase(nodes.emplace_back(node), k, isComplex ? 2 : 1);
    for (const Wrapper wrapper : binding.wrappers) {
      // The others are what the operator requires of the operand.
      if (wrapper != Wrapper::complex && wrapper < Wrapper::conj) continue;
      std::erase(nodes.emplace_back(node).bindings[k].wrappers, wrapper);
      if (wrapper == Wrapper::complex) erase(nodes.back(), k + 1, 1);
    }
  }
  Node& real = nodes.emplace_back(node);
  for (Index k = std::ssize(real.bindings) - 1; k >= 0; --k) {
    std::erase(real.bindings[k].wrappers, Wrapper::complex);
    if (real.bindings[k].isImaginary) erase(real, k, 1);
  }
  return nodes;
}

Input spelledOut(Input input) {
  input.contents.fill = {FillKind::values, materialize(input.contents, input.type).values};
  input.contents.patches.clear();
  input.contents.layout.expanded.clear();
  return input;
}

Input withLayout(Input input, const Layout& layout) {
  const bool sameEverywhere =
      input.contents.fill.kind == FillKind::constant && input.contents.patches.empty();
  if (layout.expanded != input.contents.layout.expanded && !sameEverywhere) {
    const Values all = materialize(input.contents, input.type).values;
    Values kept;
    forEachOffset(
        storedShape(layout, input.type.shape), contiguousStrides(input.type.shape),
        [&](Index /*flat*/, Index offset) { kept.push_back(all.empty() ? 0 : all[offset]); });
    input.contents = {{FillKind::values, std::move(kept)}};
  }
  input.contents.layout = layout;
  return input;
}

std::vector<Layout> simpleLayouts(int rank) {
  constexpr int kMaxPermutedAxes = 5;
  std::vector<Layout> layouts{{}};
  if (rank > 2) layouts.push_back({channelsLastOrder(rank)});
  layouts.push_back({.offset = 1});
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  for (const Index axis : axes) {
    layouts.push_back({.slice = {axis, 2, 0}});
    layouts.push_back({.slice = {axis, 1, 1}});
    layouts.push_back({.expanded = {axis}});
  }
  if (rank > 1) layouts.push_back({.expanded = axes});
  while (rank <= kMaxPermutedAxes && std::ranges::next_permutation(axes).found)
    layouts.push_back({axes});
  return layouts;
}

}  // namespace opdrift
