#include "core/ops/support/groups.h"

namespace opdrift {

Groups::Groups(const Shape& shape, const Shape& axes) : members_(product(shape)) {
  const Shape strides = contiguousStrides(shape);
  Shape sizes;
  Shape steps;
  for (const bool reduced : {false, true}) {
    for (Index axis = 0; axis < std::ssize(shape); ++axis) {
      if ((std::ranges::count(axes, axis) > 0) != reduced) continue;
      (reduced ? length_ : count_) *= shape[axis];
      sizes.push_back(shape[axis]);
      steps.push_back(strides[axis]);
    }
  }
  forEachOffset(sizes, steps, [&](Index flat, Index offset) { members_[flat] = offset; });
}

Fields ReducedAxes::fields() {
  return {several_ ? Field{"dim", &dims_, true} : Field{"dim", &dim_, true},
          {"keepdim", &keepdim_}};
}

void ReducedAxes::draw(SampleContext& context) {
  Rng& rng = context.rng;
  const int rank = context.self.rank();
  dim_ = rng.axis(context.self.shape);
  dims_ = rng.permutation(rank);
  dims_.resize(rng.oneOf<Index>({rank, rng.between(1, rank)}));
  if (rng.chance(0.4)) dims_ = {dim_};
  keepdim_ = rng.chance(0.3);
}

Shape ReducedAxes::axesOf(const TensorType& input) const {
  Shape axes;
  for (const Index dim : several_ ? dims_ : Shape{dim_}) {
    const int axis = checkedAxis("dim", dim, input.rank());
    require(std::ranges::count(axes, axis) == 0, "dim names axis ", axis, " twice");
    axes.push_back(axis);
  }
  require(!axes.empty(), "dim must name an axis");
  return axes;
}

Shape ReducedAxes::resultShape(const TensorType& input) const {
  const Shape axes = axesOf(input);
  Shape shape;
  for (Index axis = 0; axis < input.rank(); ++axis) {
    const bool reduced = std::ranges::count(axes, axis) > 0;
    if (!reduced || keepdim_) shape.push_back(reduced ? 1 : input.shape[axis]);
  }
  return shape;
}

Differentiable normInBackward(const Differentiable& norm, double order,
                              const HostTensor& cotangent) {
  if (order == 1 || order == 2) return norm;
  const double power = std::pow(norm.value(), order - 1);
  const bool leaves = std::ranges::any_of(cotangent.values, [&](double g) {
    return mayLeaveRange({power, g, 4}, norm.precision()) ||
           mayLeaveRange({1 / power, g, 4}, norm.precision());
  });
  return leaves ? norm * norm.exact(1).with(uncertain::kOverflowInside) : norm;
}

bool mayLeaveRange(const Values& factors, const Precision& precision) {
  double up = 0;
  double down = 0;
  for (const double factor : factors) {
    if (factor != 0 && std::isfinite(factor))
      (std::abs(factor) > 1 ? up : down) += std::log2(std::abs(factor));
  }
  return up + 1 > std::log2(precision.storeLargest) ||
         down - 1 < std::log2(info(precision.dtype).smallestNormal);
}

}  // namespace opdrift
