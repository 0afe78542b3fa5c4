// Passes that make tensors smaller. Operators tie the sizes of their operands together, and the
// passes do not know how: they try each way of changing equal sizes at once.

#include <algorithm>
#include <set>

#include "core/ir/edit.h"
#include "core/reduce/passes.h"
#include "core/reduce/variants.h"

namespace opdrift {
namespace {

constexpr std::size_t kMaxGroups = 48;

struct Axis {
  ValueId input;
  Index axis;
};
using Group = std::vector<Axis>;

// Each axis alone, and together with at most one axis of the same size from each later input.
std::vector<Group> groupsOfEqualAxes(const Graph& graph) {
  std::vector<Axis> axes;
  for (ValueId id = 0; id < graph.size(); ++id) {
    for (Index axis = 0; graph[id].op == nullptr && axis < graph[id].type.rank(); ++axis)
      axes.push_back({id, axis});
  }
  const auto sizeOf = [&](const Axis& a) { return graph[a.input].type.shape[a.axis]; };
  std::vector<Group> all;
  for (const Axis& first : axes) {
    std::vector<Group> groups{{first}};
    for (const Axis& other : axes) {
      if (sizeOf(other) != sizeOf(first)) continue;
      for (std::size_t i = groups.size(); i-- > 0 && groups.size() < kMaxGroups;) {
        if (groups[i].back().input >= other.input) continue;
        Group longer = groups[i];
        longer.push_back(other);
        groups.push_back(std::move(longer));
      }
    }
    all.insert(all.end(), groups.begin(), groups.end());
  }
  return all;
}

void removeAxis(Input& input, Index axis) {
  const auto renumber = [&](Shape& axes) {
    std::erase(axes, axis);
    for (Index& other : axes) other -= other > axis ? 1 : 0;
  };
  Layout& layout = input.contents.layout;
  renumber(layout.order);
  renumber(layout.expanded);
  if (std::ranges::is_sorted(layout.order)) layout.order.clear();
  if (layout.slice.axis == axis) layout.slice = {};
  if (layout.slice.axis > axis) --layout.slice.axis;
  input.type.shape.erase(input.type.shape.begin() + axis);
}

// Classes must stay below their number, which may be the size that has shrunk.
void clampClasses(Program& program, Index count) {
  const auto last = static_cast<double>(count - 1);
  for (Input* tensor : tensorsOf(program)) {
    if (isFloat(tensor->type.dtype)) continue;
    for (double& value : tensor->contents.fill.arguments) value = std::min(value, last);
  }
}

// A scale that shrinks an axis leaves nothing of a shorter one.
Program withUnitScales(Program program) {
  for (Statement& statement : program) {
    if (statement.node() == nullptr) continue;
    for (Attribute& attribute : statement.node()->attributes) {
      if (auto* scales = std::get_if<Values>(&attribute.value)) std::ranges::fill(*scales, 1);
    }
  }
  return program;
}

// The program as it is, then with each whole-number attribute one nearer to zero, as an axis is.
bool attemptRenumbered(const Program& program, const Attempt& attempt) {
  if (attempt(program)) return true;
  for (std::size_t id = 0; id < program.size(); ++id) {
    const Node* node = program[id].node();
    for (std::size_t i = 0; node != nullptr && i < node->attributes.size(); ++i) {
      Program changed = program;
      auto* number = std::get_if<Index>(&changed[id].node()->attributes[i].value);
      if (number == nullptr) continue;
      *number += *number < 0 ? 1 : -1;
      if (attempt(std::move(changed))) return true;
    }
  }
  return false;
}

bool flattenTogether(const Graph& graph, const Attempt& attempt) {
  for (ValueId id = 0; id < graph.size(); ++id) {
    Program program = graph.program();
    for (Input* tensor : tensorsOf(program)) {
      if (tensor->type.shape == graph[id].type.shape) resize(*tensor, {tensor->type.elements()});
    }
    if (attempt(std::move(program))) return true;
  }
  return false;
}

// Each multiple of `factor` among the sizes, and each attribute equal to it, takes `smaller` for
// it.
Program withSmallerFactor(Program program, Index factor, Index smaller) {
  for (Statement& statement : program) {
    if (Input* input = statement.input()) {
      Shape shape = input->type.shape;
      for (Index& size : shape) size = size % factor == 0 ? size / factor * smaller : size;
      if (shape != input->type.shape) resize(*input, shape);
      continue;
    }
    for (Attribute& attribute : statement.node()->attributes) {
      if (attribute.value == Literal(factor)) attribute.value = smaller;
    }
  }
  return program;
}

// One size may be the product of others, as channels are of groups.
bool shrinkFactors(const Graph& graph, const Attempt& attempt) {
  std::set<Index> factors;
  for (const Statement& statement : graph.program()) {
    if (const Input* input = statement.input())
      factors.insert(input->type.shape.begin(), input->type.shape.end());
  }
  for (const Index factor : factors) {
    for (Index smaller = 1; smaller < std::min<Index>(factor, 5); ++smaller) {
      if (attempt(withSmallerFactor(graph.program(), factor, smaller))) return true;
    }
  }
  return false;
}

}  // namespace

bool shrinkAxes(const Candidate& specimen, const Attempt& attempt) {
  const Graph& graph = specimen.graph;
  const std::vector<Group> groups = groupsOfEqualAxes(graph);
  for (const Keep keep : {Keep::fill, Keep::head, Keep::tail}) {
    for (const Group& group : groups) {
      for (const Index size : smallerSizes(graph[group[0].input].type.shape[group[0].axis])) {
        Program program = graph.program();
        for (const Axis& axis : group) shorten(*program[axis.input].input(), axis.axis, size, keep);
        if (attempt(program)) return true;
        clampClasses(program, size);
        if (attempt(program) || attempt(withUnitScales(std::move(program)))) return true;
      }
    }
  }
  return shrinkFactors(graph, attempt);
}

bool dropAxes(const Candidate& specimen, const Attempt& attempt) {
  const Graph& graph = specimen.graph;
  for (const Group& group : groupsOfEqualAxes(graph)) {
    const Shape& shape = graph[group[0].input].type.shape;
    if (shape[group[0].axis] != 1) continue;
    Program program = graph.program();
    for (const Axis& axis : group) removeAxis(*program[axis.input].input(), axis.axis);
    for (Statement& statement : program) {
      std::optional<Input>& cotangent = statement.cotangent;
      const bool follows = cotangent && cotangent->type.rank() == std::ssize(shape) &&
                           cotangent->type.shape[group[0].axis] == 1;
      if (follows) removeAxis(*cotangent, group[0].axis);
    }
    if (attemptRenumbered(program, attempt)) return true;
  }
  return flattenTogether(graph, attempt);
}

}  // namespace opdrift
