#include "core/ops/support/scattering.h"

#include "core/ops/support/binary.h"
#include "core/ops/support/indices.h"

namespace opdrift {

const std::vector<Scattering::Write>& Scattering::writesOf(const Evaluation& node) const {
  return node.remembered([&] {
    const Shape shape = writtenShape(node);
    const Shape targets = targetsOf(node);
    std::vector<Write> writes(targets.size());
    forEachOffset(shape, broadcastStrides(node.type(source_).shape, shape),
                  [&](Index i, Index source) { writes[i] = {source, targets[i]}; });
    return writes;
  });
}

void Scattering::forward(const Evaluation& node, ExpectedTensor& out) const {
  if (source_ > 0) out.value = node.values();
  if (adds_) return add(node, out);
  out.exact = true;
  std::vector<bool> settled(out.size());
  std::vector<int> counts(out.size());
  for (const auto [source, target] : writesOf(node)) {
    if (++counts[target] > 1 && node.result == nullptr)
      out.uncertainties[target] = uncertain::kAmbiguous;
    if (settled[target]) continue;
    out.value[target] = node.values(source_)[source];
    settled[target] =
        node.result != nullptr && sameValue(node.result->values[target], out.value[target]);
  }
}

void Scattering::add(const Evaluation& node, ExpectedTensor& out) const {
  std::vector<Sum> sums(out.size());
  for (Index i = 0; i < out.size(); ++i) sums[i].add(node.at(0, i));
  for (const auto [source, target] : writesOf(node)) sums[target].add(node.at(source_, source));
  // Kernels add each term straight into the result.
  setTotals(node.precision, sums, out, {1, -1});
}

void Scattering::backward(const Evaluation& node, int operand, ExpectedTensor& out) const {
  const std::vector<Write>& writes = writesOf(node);
  const Values& g = node.cotangent->values;
  std::vector<int> counts(g.size());
  for (const Write& write : writes) counts[write.target] += adds_ ? 0 : 1;
  if (operand != source_) {
    for (Index i = 0; i < out.size(); ++i) out.value[i] = counts[i] > 0 ? 0 : g[i];
    return;
  }
  // Each of several writes gets the whole gradient, though one survives. That is disputed.
  const auto share = [&](Index target) {
    return Bounded{g[target]}.withIf(counts[target] > 1, uncertain::kAmbiguous);
  };
  if (std::ssize(writes) == out.size()) {
    for (const auto [source, target] : writes) out.set(source, share(target));
    return;
  }
  std::vector<Sum> sums(out.size());
  for (const auto [source, target] : writes) sums[source].add(share(target));
  setTotals(node.precision, sums, out);
}

void ScatterAlong::draw(SampleContext& context) {
  dim_ = context.rng.axis(context.self.shape);
  const int axis = axisOf(context.self);
  OperandSpec index = drawScatterIndex(context, axis);
  Shape source = bySlice_ ? context.self.shape : index.shape;
  source[axis] = index.shape[axis] = context.rng.oneOf<Index>({1, index.shape[axis]});
  if (bySlice_) index.shape = {source[axis]};
  context.operandSpecs = {index, {source}};
}

Shape ScatterAlong::resultShape(Operands operands) const {
  const TensorType& input = operands[0].type;
  const int axis = axisOf(input);
  Shape source = bySlice_ ? input.shape : operands[1].type.shape;
  if (bySlice_) {
    require(operands[1].type.rank() == 1, "the index must have one axis");
    checkIndices("index", operands[1], input.size(axis));
    source[axis] = operands[1].type.elements();
  } else {
    checkScatterIndex(operands, axis);
  }
  require(operands[kSource].type.shape == source, "the source must have the shape ", source);
  return input.shape;
}

Shape ScatterAlong::targetsOf(const Evaluation& node) const {
  const int axis = axisOf(node.type());
  Shape targets(node.values(kSource).size());
  for (Index i = 0; i < std::ssize(targets); ++i) {
    Shape at = coordinatesOf(i, node.type(kSource).shape);
    at[axis] = static_cast<Index>(node.values(1)[bySlice_ ? at[axis] : i]);
    targets[i] = flatIndex(at, node.type().shape);
  }
  return targets;
}

}  // namespace opdrift
