#include "core/ops/support/movement.h"

namespace opdrift {

const std::vector<Movement::Source>& Movement::sourcesOf(const Evaluation& node) const {
  return node.remembered([&] {
    const Shape& shape = node.resultType.shape;
    std::vector<Source> sources(product(shape));
    Shape next(shape.size());
    Shape at;
    for (Index i = 0; i < std::ssize(sources); ++i) {
      at = next;
      const int operand = locate(node, i, at);
      sources[i] = {operand, operand == kFill ? 0 : flatIndex(at, node.type(operand).shape)};
      for (Index axis = std::ssize(shape) - 1; axis >= 0; --axis) {
        if (++next[axis] < shape[axis]) break;
        next[axis] = 0;
      }
    }
    return sources;
  });
}

void Movement::forward(const Evaluation& node, ExpectedTensor& out) const {
  out.exact = true;
  for (Index i = 0; const auto [operand, element] : sourcesOf(node))
    out.value[i++] = operand == kFill ? fill() : node.values(operand)[element];
}

void Movement::backward(const Evaluation& node, int operand, ExpectedTensor& out) const {
  std::vector<Sum> sums(out.size());
  for (Index i = 0; const Source& source : sourcesOf(node)) {
    if (source.operand == operand) sums[source.element].add(node.cotangentAt(i));
    ++i;
  }
  setTotals(node.precision, sums, out, addsInPlace() ? Roundings{1, -1} : Roundings{});
}

void checkCount(std::string_view name, Index count, Index least, Index most) {
  require(count >= least && count <= most, name, " is ", count, "; here it must be from ", least,
          " to ", most);
}

}  // namespace opdrift
