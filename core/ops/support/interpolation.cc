#include <algorithm>

#include "core/ops/support/resize.h"

namespace opdrift {

Fields Interpolation::fields() {
  Fields fields = Resize::fields();
  fields.push_back({"align_corners", &alignCorners_});
  return fields;
}

void Interpolation::draw(SampleContext& context) {
  Resize::draw(context);
  alignCorners_ = context.rng.chance(0.45);
}

double Interpolation::work(Operands /*operands*/, const TensorType& result) const {
  return static_cast<double>(result.elements()) * std::pow(2 * radius(), axes());
}

std::optional<PythonCall> Interpolation::python(const CallBuilder& /*calls*/) const {
  return interpolate(mode_).with({"align_corners", alignCorners_});
}

double Interpolation::sourcePosition(const Stretch& stretch, Index to) const {
  if (!alignCorners_) return stretch.ratio * (static_cast<double>(to) + 0.5) - 0.5;
  return static_cast<double>(to * (stretch.fromSize - 1)) /
         static_cast<double>(std::max<Index>(stretch.toSize - 1, 1));
}

AxisMaps Interpolation::maps(const Evaluation& node) const {
  const Precision& p = node.precision;
  const auto reach = static_cast<double>(radius());
  const double slope = steepness();
  AxisMaps maps;
  for (const Stretch& stretch : stretches(node.type(), node.convention)) {
    AxisMap map{stretch.fromSize, stretch.toSize};
    map.taps.reserve(stretch.toSize * 2 * radius());
    for (Index to = 0; to < stretch.toSize; ++to) {
      const double position = sourcePosition(stretch, to);
      // Kernels compute the position in the working type: a division, a product and a difference.
      const double slip = kStepRoundoffs * p.workRoundoff * (std::abs(position) + 1);
      const auto first = static_cast<Index>(std::ceil(position - slip - reach));
      const auto last = static_cast<Index>(std::floor(position + slip + reach));
      for (Index from = first; from <= last; ++from) {
        const Weight weight = weightAt(std::abs(position - static_cast<double>(from)));
        const double error = slope * slip + weight.roundoffs * p.workRoundoff;
        // CPU kernels keep the weights in the stored type, and take one of a pair from the other.
        const double rounding = p.half ? p.storeRoundoff * (std::abs(weight.value) + 0.5) : 0;
        map.taps.push_back(
            {to, std::clamp<Index>(from, 0, stretch.fromSize - 1), weight.value, error + rounding});
      }
      // Linear kernels always read two pixels. Left of the first pixel's centre, and along an axis
      // that they copy, the second has weight zero.
      if (position < slip) map.taps.push_back({to, std::min<Index>(1, stretch.fromSize - 1), 0, 0});
      if (stretch.fromSize == stretch.toSize) map.taps.push_back({to, to, 0, 0});
    }
    maps.push_back(std::move(map));
  }
  return maps;
}

void Interpolation::forward(const Evaluation& node, ExpectedTensor& out) const {
  const AxisMaps& weights = node.remembered([&] { return maps(node); });
  applyMaps(weights, node.values(), node.precision, out);
  // The first axis may overshoot into overflow, though the next would bring the value back.
  // CUDA's antialiasing stores that.
  const double limit =
      node.precision.cuda ? node.precision.storeLargest : node.precision.workLargest;
  const auto isHuge = [&](double x) { return finiteSize(x) > limit / 2; };
  if (vectorized([&] { return std::ranges::count_if(node.values(), isHuge); }) == 0) return;
  Values huge(node.values().size());
  std::ranges::transform(node.values(), huge.begin(),
                         [&](double x) { return isHuge(x) ? NAN : 0; });
  ExpectedTensor touched;
  touched.reset(out.size());
  applyMaps(weights, huge, node.precision, touched);
  for (Index i = 0; i < out.size(); ++i) {
    if (touched.value[i] != 0 || touched.uncertainties[i] != 0)
      out.uncertainties[i] |= uncertain::kOverflowInside;
  }
}

void Interpolation::backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const {
  // CUDA kernels add each term atomically, in the stored type.
  applyTransposedMaps(node.remembered([&] { return maps(node); }), node.cotangent->values,
                      node.precision, {.each = node.precision.cuda ? 1.0 : 0.0}, out);
}

}  // namespace opdrift
