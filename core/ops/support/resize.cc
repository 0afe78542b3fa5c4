#include "core/ops/support/resize.h"

#include <algorithm>

#include "core/ops/support/window.h"

namespace opdrift {

void Resize::draw(SampleContext& context) {
  Rng& rng = context.rng;
  const Shape sizes = drawResizedAxes(context, axes_);
  if (rng.chance(0.45)) {
    size_ = sizes;
    return;
  }
  const bool sameScale = rng.chance(0.2);
  for (int axis = 0; axis < axes_; ++axis) {
    const auto from = static_cast<double>(context.self.size(axis - axes_));
    const auto to = static_cast<double>(sizes[axis]);
    const double anyReal = (to + rng.unit()) / from;
    const double familiar = rng.oneOf({0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 1.0 / 3});
    double scale = rng.oneOf({anyReal, anyReal, std::ceil(anyReal * 10) / 10, to / from, familiar});
    if (sameScale && axis > 0) scale = scale_[0];
    scale_.push_back(from * scale >= 1 && from * scale <= 4 * to + 4 ? scale : anyReal);
  }
}

Index Resize::resultSize(const TensorType& input, int axis) const {
  if (!size_.empty()) return size_[axis];
  const double size = std::floor(static_cast<double>(input.size(axis - axes_)) * scale_[axis]);
  require(size >= 1 && size <= limits::kTensorElements, "scale ", scale_, " gives a size of ", size,
          "; it must give one from 1 to ", limits::kTensorElements);
  return static_cast<Index>(size);
}

Shape Resize::resultShape(Operands operands) const {
  require(size_.empty() != scale_.empty(), "upsampling needs either size or scale, and not both");
  Shape sizes;
  for (int axis = 0; axis < axes_; ++axis) sizes.push_back(resultSize(operands[0].type, axis));
  return withLastAxes(operands[0].type.shape, sizes);
}

// Bit `axis` of the convention says that the kernel took its shortcut on that axis.
std::vector<Stretch> Resize::stretches(const TensorType& input, int convention) const {
  std::vector<Stretch> stretches;
  for (int axis = 0; axis < axes_; ++axis) {
    const Index from = input.size(axis - axes_);
    const Index to = resultSize(input, axis);
    const bool bySize = scale_.empty() || ((convention >> axis) % 2 == 1 && hasShortcut(from, to));
    stretches.push_back(
        {from, to,
         bySize ? static_cast<double>(from) / static_cast<double>(to) : 1 / scale_[axis]});
  }
  return stretches;
}

bool Resize::mayIgnoreScale(const TensorType& input) const {
  return !std::ranges::equal(stretches(input, 0), stretches(input, (1 << axes_) - 1), {},
                             &Stretch::ratio, &Stretch::ratio);
}

// PyTorch has not settled whether a scale of 1.01 that leaves the size unchanged means a copy.
int Resize::conventions(const Evaluation& node) const {
  return mayIgnoreScale(node.type()) ? 1 << axes_ : 1;
}

// Forward takes a size or a list of scales. Backward takes both sizes, and the scales one by one.
void Resize::lower(CallBuilder& calls) const {
  calls(AtenCall(definition->aten)
            .with({"input", {"output_size", size_.empty() ? kNone : Argument::Value(size_)}})
            .with(ownArguments())
            .with({{"scale_factors", scale_.empty() ? kNone : Argument::Value(scale_)}}));
}

void Resize::lowerBackward(CallBuilder& calls, Operands operands, const TensorType& result) const {
  constexpr std::array<std::string_view, 3> kScales{"scales_d", "scales_h", "scales_w"};
  AtenCall call = definition->backward;
  call.with({"grad_output",
             {"output_size", Shape(result.shape.end() - axes_, result.shape.end())},
             {"input_size", operands[0].type.shape}})
      .with(ownArguments());
  for (int axis = 0; axis < std::ssize(scale_); ++axis)
    call.arguments.emplace_back(axes_ == 1 ? "scales" : kScales.at(3 - axes_ + axis), scale_[axis]);
  calls(std::move(call));
}

OpSchema resizeInfo(std::string_view name, int axes) {
  // The later modes have private names.
  const bool isLater = name.ends_with("_aa") || name.find("exact") != std::string_view::npos;
  const std::string aten = strCat(isLater ? "_" : "", name);
  return {.name = name,
          .family = "upsample",
          .core = axes == 2 && !isLater,
          .self = {axes + 2, axes + 2, true},
          .aten = aten + ".vec",
          .backward = aten + "_backward"};
}

PythonCall Resize::interpolate(std::string_view mode) const {
  return PythonCall("F.interpolate", {"input"})
      .with("size", size_, {})
      .with("scale_factor", scale_, {})
      .with({"mode", std::string(mode)});
}

}  // namespace opdrift
