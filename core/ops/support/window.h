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

  // The operand and the window's attributes, in the order that ATen and Python both take.
  std::vector<AtenCall::Argument> atenArguments() const;
  PythonCall python(std::string_view function, Names operands) const;
  // Jittor has no dilation, and its ceil_mode keeps a last window that lies in the padding.
  bool suitsJittor(const TensorType& input) const {
    return axes_ == 2 && input.rank() == 4 && !ceilMode_ && dilation_ == Shape(axes_, 1);
  }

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

  std::vector<AtenCall::Argument> atenArguments() const { return {tensor(0), size_}; }
  PythonCall python(std::string_view function, Names operands) const {
    return PythonCall(function, operands).with(size_);
  }
  // Jittor's windows all have one size, and so are PyTorch's only where they tile the input.
  std::string jittor(std::string_view layer, Names names, const TensorType& input) const {
    if (axes_ != 2 || input.rank() != 4 || input.size(2) % size_[0] + input.size(3) % size_[1] > 0)
      return {};
    return strCat(layer, '(', toPython(size_), ")(", names[0], ')');
  }

 private:
  int axes_;
  Shape size_;
};

// New sizes for the subject's last axes: equal, multiples, fractions or unrelated.
Shape drawResizedAxes(SampleContext& context, int axes);
// The shape with its last axes replaced, each of which must be 1 or more.
Shape withLastAxes(Shape shape, const Shape& sizes);

}  // namespace opdrift
