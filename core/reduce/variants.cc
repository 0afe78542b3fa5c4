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

Values plainer(double number) {
  Values numbers{1, 2, -1, 0.5, 0, std::round(number), std::round(number / 2)};
  for (const double scale : {10.0, 100.0, 10000.0})
    numbers.push_back(std::round(number * scale) / scale);
  if (std::isinf(number)) numbers.push_back(NAN);
  return numbers;
}

std::vector<Input> withPlainerLayouts(const Input& input) {
  const Layout& layout = input.contents.layout;
  if (layout == Layout{}) return {};
  std::vector<Layout> layouts{{},
                              {{}, layout.slice, layout.offset, layout.expanded},
                              {layout.order, {}, layout.offset, layout.expanded},
                              {layout.order, layout.slice, 0, layout.expanded},
                              {layout.order, layout.slice, layout.offset, {}}};
  for (const Layout& simple : simpleLayouts(input.type.rank())) layouts.push_back(simple);
  std::vector<Input> variants;
  variants.reserve(layouts.size());
  for (const Layout& plain : layouts) variants.push_back(withLayout(input, plain));
  return variants;
}

std::vector<Input> withPlainerValues(const Input& input) {
  // Past this many, a tensor's values are not worth simplifying one by one.
  constexpr std::size_t kMaxEditedValues = 64;
  const Contents& contents = input.contents;
  const Values stored = storedValues(contents, input.type);
  std::vector<Input> variants;
  const auto vary = [&]() -> Contents& { return variants.emplace_back(input).contents; };
  // Where the values are written out, the odd ones among them become patches.
  std::vector<Patch> odd = contents.patches;
  for (Index i = 0; i < std::ssize(stored) && odd.size() < 4; ++i) {
    if (!std::isfinite(stored[i]) && contents.fill.kind != FillKind::constant)
      odd.push_back({i, stored[i]});
  }
  std::vector<Fill> fills{{FillKind::constant, {1}},        {FillKind::constant, {-1}},
                          {FillKind::ramp, {1, 1}},         {FillKind::ramp, {-1, -1}},
                          {FillKind::constant, {0}},        {FillKind::integers, {1, 4}, 1},
                          {FillKind::integers, {-2, 2}, 1}, plainInput(input.type).contents.fill};
  if (!stored.empty()) fills.push_back({FillKind::constant, {stored.front()}});
  if (!stored.empty()) fills.push_back({FillKind::constant, {stored.back()}});
  for (const Fill& fill : fills) vary() = {fill, {}, contents.layout};
  for (const Fill& fill : fills) vary() = {fill, odd, contents.layout};
  vary().fill.seed = 1;
  for (std::size_t i = 0; i < contents.patches.size(); ++i) {
    std::vector<Patch>& patches = vary().patches;
    patches.erase(patches.begin() + static_cast<Index>(i));
    vary().patches[i].position = 0;
    for (const double value : plainer(contents.patches[i].value)) vary().patches[i].value = value;
  }
  const Values& arguments = contents.fill.arguments;
  for (std::size_t i = 0; i < arguments.size() && arguments.size() <= kMaxEditedValues; ++i) {
    for (const double value : plainer(arguments[i])) vary().fill.arguments[i] = value;
  }
  return variants;
}

Shape smallerSizes(Index size) {
  Shape sizes{1, 2, 3, 4};
  for (Index width = 4; width < size; width *= 2) sizes.insert(sizes.end(), {width, width + 1});
  for (Index step = size / 2; step > 0; step /= 2) sizes.push_back(size - step);
  for (Index step = 2; step < size; step *= 2) sizes.push_back(size - step);
  if (size == 0) return {1};
  std::erase_if(sizes, [&](Index smaller) { return smaller >= size; });
  return sizes;
}

void shorten(Input& input, Index axis, Index size, Keep keep) {
  Shape shape = input.type.shape;
  const Index dropped = shape[axis] - size;
  shape[axis] = size;
  if (keep == Keep::fill || dropped < 0) return resize(input, shape);
  const Layout layout = input.contents.layout;
  input = spelledOut(std::move(input));
  const Shape strides = contiguousStrides(input.type.shape);
  const Index start = keep == Keep::tail ? dropped * strides[axis] : 0;
  Values kept;
  forEachOffset(shape, strides, [&](Index /*flat*/, Index offset) {
    kept.push_back(input.contents.fill.arguments[start + offset]);
  });
  input.type.shape = shape;
  input.contents.fill.arguments = std::move(kept);
  input = withLayout(std::move(input), layout);
}

}  // namespace opdrift
