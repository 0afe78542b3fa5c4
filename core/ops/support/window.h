// Where pooling windows lie: sliding at a fixed stride, or adapted to an output size.
#pragma once

#include "core/ops/support/kit.h"

namespace opdrift {

// The part of one window that lies inside the input, along one axis.
struct Span {
  Index first = 0;
  Index count = 0;
  Index step = 1;
  Index padded = 0;  // Its length with the padding that it covers.
};

// For each pooled axis, one span for each position of the result.
using Windows = std::vector<std::vector<Span>>;

// Calls `visit` with the elements of each window, in the order of the result.
void forEachWindow(const TensorType& input, const Windows& windows,
                   const std::function<void(const Shape&)>& visit);

class SlidingWindow {
 public:
  SlidingWindow(int axes, bool dilates, bool pads = true);

  Fields fields();
  void draw(SampleContext& context);
  Shape resultShape(const TensorType& input) const;
  double work(const TensorType& input, const TensorType& result) const;
  Windows windows(const TensorType& input) const;

  const Shape& kernel() const { return kernel_; }
  bool fitsUnpadded(const TensorType& input) const {
    return std::equal(kernel_.rbegin(), kernel_.rend(), input.shape.rbegin(), std::less_equal());
  }

  const Shape& stride() const { return stride_; }
  // The operand and the window's attributes, as ATen takes them.
  Arguments arguments() const;
  PythonCall python(std::string function) const;

 private:
  Index strideAt(int axis) const { return stride_.empty() ? kernel_[axis] : stride_[axis]; }
  Index resultSize(int axis, Index size) const;
  void drawAxis(Rng& rng, int axis, Index size, bool pads, bool dilates);

  int axes_;
  bool dilates_;
  bool pads_;
  Shape kernel_;
  Shape stride_;  // Empty for the kernel's size.
  Shape padding_;
  Shape dilation_;
  bool ceilMode_ = false;
};

class AdaptiveWindow {
 public:
  explicit AdaptiveWindow(int axes) : axes_(axes) {}

  Fields fields() { return {{"size", &size_, true, axes_}}; }
  void draw(SampleContext& context);
  Shape resultShape(const TensorType& input) const;
  double work(const TensorType& input, const TensorType& result) const;
  Windows windows(const TensorType& input) const;

  Arguments arguments() const { return {"self", {"output_size", size_}}; }
  PythonCall python(std::string function) const {
    return {std::move(function), {"input", {"output_size", size_}}};
  }

 private:
  int axes_;
  Shape size_;
};

// New sizes for the first operand's last axes: equal, multiples, fractions or unrelated.
Shape drawResizedAxes(SampleContext& context, int axes);
// The shape with its last axes replaced, each of which must be 1 or more.
Shape withLastAxes(Shape shape, const Shape& sizes);

}  // namespace opdrift
