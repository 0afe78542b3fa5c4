#include "core/ops/support/resize.h"

namespace opdrift {
namespace {

struct Linear : Interpolation {
  Linear(int axes, std::string_view mode) : Interpolation(axes, mode) {}

  Index radius() const override { return 1; }
  Weight weightAt(double distance) const override { return {std::max(1 - distance, 0.0), 1}; }
  double steepness() const override { return 1; }
};

struct Cubic : Interpolation {
  double a;

  explicit Cubic(double sharpness) : Interpolation(2, "bicubic"), a(sharpness) {}

  Index radius() const override { return 2; }

  // Keys' cubic convolution. In Horner's form the outer piece passes through values near 4.5 on
  // its way to a small weight, and each rounding there is then multiplied by the distance.
  Weight weightAt(double d) const override {
    if (d < 1) return {((a + 2) * d - (a + 3)) * d * d + 1, d < 0.99 ? 6.0 : 11.0};
    return {d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0, 7 * d * d + 4};
  }

  double steepness() const override { return a == -0.75 ? 1.35 : 1.4; }
};

// When shrinking, the filter widens to cover every pixel. At the edges it is cut off and rescaled.
template <class Filter>
struct Antialiased : Filter {
  using Filter::Filter;

  // NOLINTBEGIN(bugprone-parent-virtual-call): it has no align_corners.
  Fields fields() override { return Resize::fields(); }
  void draw(SampleContext& context) override { Resize::draw(context); }
  // NOLINTEND(bugprone-parent-virtual-call)

  double work(Operands operands, const TensorType& result) const override {
    return Filter::work(operands, result) + 16 * static_cast<double>(operands[0].type.elements());
  }

  std::optional<PythonCall> python(const CallBuilder& calls) const override {
    return Filter::python(calls)->with({"antialias", true});
  }

  // CUDA stores the product of the two weights, which can underflow.
  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    Filter::backward(node, operand, out);
    if (!node.precision.cuda || !node.precision.half) return;
    const double underflow = 16 * largestFinite(node.cotangent->values) * node.precision.storeTiny;
    for (Index i = 0; i < out.size(); ++i) {
      out.error[i] += underflow;
      if (std::isinf(out.value[i])) out.uncertainties[i] |= uncertain::kMayBeNonFinite;
    }
  }

  AxisMap mapOf(const Stretch& stretch, const Precision& p) const {
    const double width = std::max(stretch.ratio, 1.0);
    const double reach = static_cast<double>(this->radius()) * width + 1;
    AxisMap map{stretch.fromSize, stretch.toSize};
    for (Index to = 0; to < stretch.toSize; ++to) {
      const double centre = stretch.ratio * (static_cast<double>(to) + 0.5) - 0.5;
      const double slip = 2 * kStepRoundoffs * p.workRoundoff * (centre + reach) / width;
      const auto first = std::ssize(map.taps);
      Tap total{0, 0, 0, 0};
      for (Index from = std::max<Index>(std::llround(centre - reach), 0);
           from <= std::min<Index>(std::llround(centre + reach), stretch.fromSize - 1); ++from) {
        const auto weight = this->weightAt(std::abs(centre - static_cast<double>(from)) / width);
        map.taps.push_back(
            {to, from, weight.value,
             this->steepness() * slip + (weight.roundoffs + 2 * reach) * p.workRoundoff});
        total.weight += weight.value;
        total.error += map.taps.back().error;
      }
      for (Tap& tap : std::span(map.taps).subspan(first)) {
        tap.weight /= total.weight;
        // Half types keep the weights, and what lies between the two passes, in the stored type.
        tap.error = (tap.error + std::abs(tap.weight) * total.error) / total.weight +
                    (p.half ? 3 * p.storeRoundoff * std::abs(tap.weight) + p.storeTiny : 0);
      }
    }
    return map;
  }

  AxisMaps maps(const Evaluation& node) const override {
    AxisMaps all;
    for (const Stretch& stretch : this->stretches(node.type(), node.convention))
      all.push_back(mapOf(stretch, node.precision));
    return all;
  }
};

OpSchema infoOf(std::string_view name, int axes) { return resizeInfo(name, axes); }

const std::array kRegistered{
    registerOp<Linear>(infoOf("upsample_linear1d", 1), 1, "linear"),
    registerOp<Linear>(infoOf("upsample_bilinear2d", 2), 2, "bilinear"),
    registerOp<Linear>(infoOf("upsample_trilinear3d", 3), 3, "trilinear"),
    registerOp<Cubic>(infoOf("upsample_bicubic2d", 2), -0.75),
    registerOp<Antialiased<Linear>>(infoOf("upsample_bilinear2d_aa", 2), 2, "bilinear"),
    registerOp<Antialiased<Cubic>>(infoOf("upsample_bicubic2d_aa", 2), -0.5),
};

}  // namespace
}  // namespace opdrift
