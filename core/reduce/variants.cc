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
