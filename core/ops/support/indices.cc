#include "core/ops/support/indices.h"

namespace opdrift {

constexpr Index kCascadeRun = 16;

void checkIndices(std::string_view name, const Operand& indices, Index count,
                  std::optional<Index> ignored) {
  for (const double value : storedValues(indices.input->contents, indices.type)) {
    const auto index = static_cast<Index>(value);
    require((index >= 0 && index < count) || index == ignored, "the ", name, " holds the ",
            ignored ? "class " : "index ", index, "; it must be from 0 to ", count - 1,
            ignored ? ", or ignore_index" : "");
  }
}

OperandSpec drawScatterIndex(SampleContext& context, int axis) {
  Shape shape = context.self.shape;
  for (Index& size : shape) size = context.rng.chance(0.2) ? context.rng.between(1, size) : size;
  shape[axis] = context.rng.length(context.self.size(axis) + 2);
  return {shape, OperandSpec::Kind::classes, context.self.size(axis)};
}

void checkScatterIndex(Operands operands, int axis) {
  const TensorType& input = operands[0].type;
  const TensorType& index = operands[1].type;
  require(index.rank() == input.rank() && index.elements() > 0,
          "the index must have the input's axes, and not be empty");
  for (int other = 0; other < input.rank(); ++other)
    require(other == axis || index.size(other) <= input.size(other),
            "the index may be longer than the input only along dim");
  checkIndices("index", operands[1], input.size(axis));
}

OperandSpec drawClasses(Rng& rng, Shape shape, Index classes, Index& ignoreIndex) {
  if (rng.chance(0.45))
    ignoreIndex = rng.oneOf<Index>({0, -1, 255, rng.between(0, classes), classes - 1});
  OperandSpec target{std::move(shape), OperandSpec::Kind::classes, classes};
  if (rng.chance(0.55)) target.ignoredClass = ignoreIndex;
  return target;
}

// On the CPU it sums in a cascade of runs of 16. On CUDA, a spatial loss has one sum for each
// block. Maintainers have let that stand.
double nllRoundings(double terms, const TensorType& input, const Precision& precision) {
  Index roundings = precision.cuda && input.rank() > 2 ? 2 * input.size(0) : 0;
  for (auto left = static_cast<Index>(terms); left > 1;
       left = (left + kCascadeRun - 1) / kCascadeRun)
    roundings += std::min(left, kCascadeRun);
  return precision.strict ? 0 : static_cast<double>(roundings);
}

}  // namespace opdrift
