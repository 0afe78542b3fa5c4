#include "core/ops/support/window.h"

#include <algorithm>
#include <utility>

namespace opdrift {
namespace {

Index ceilDiv(Index a, Index b) { return (a + b - 1) / b; }

void checkEach(std::string_view name, const Shape& values, Index least) {
  for (const Index value : values) {
    require(value >= least && value <= limits::kTensorElements, name, " is ", values,
            "; each entry must be from ", least, " to ", limits::kTensorElements);
  }
}

}  // namespace

void forEachWindow(const TensorType& input, const Windows& windows,
                   const std::function<void(const Shape&)>& visit) {
  const int first = input.rank() - static_cast<int>(windows.size());
  const Shape strides = contiguousStrides(input.shape);
  const std::function<void(int, const Shape&)> extend = [&](int axis, const Shape& starts) {
    if (axis == input.rank()) return visit(starts);
    for (const Span& span : windows[axis - first]) {
      Shape members;
      for (const Index start : starts) {
        for (Index k = 0; k < span.count; ++k)
          members.push_back(start + (span.first + k * span.step) * strides[axis]);
      }
      extend(axis + 1, members);
    }
  };
  for (Index plane = 0; plane < input.elements(); plane += strides[first - 1])
    extend(first, {plane});
}

SlidingWindow::SlidingWindow(int axes, bool dilates, bool pads)
    : axes_(axes), dilates_(dilates), pads_(pads), padding_(axes, 0), dilation_(axes, 1) {}

Fields SlidingWindow::fields() {
  Fields fields{{"kernel", &kernel_, true, axes_}, {"stride", &stride_, false, axes_}};
  if (pads_) fields.push_back({"padding", &padding_, false, axes_});
  if (dilates_) fields.push_back({"dilation", &dilation_, false, axes_});
  fields.push_back({"ceil_mode", &ceilMode_});
  return fields;
}

void SlidingWindow::drawAxis(Rng& rng, int axis, Index size, bool pads, bool dilates) {
  const Index kernel = rng.chance(0.08) ? size : rng.length(size + (pads ? 2 : 0));
  kernel_[axis] = kernel;
  padding_[axis] = pads ? rng.oneOf({kernel / 2, rng.between(0, kernel / 2)}) : 0;
  dilation_[axis] = dilates ? rng.oneOf<Index>({1, 2, 2, 3, rng.length(size)}) : 1;
  // Long windows take long strides, or one node would be most of a run's work.
  const Index least = kernel > 16 ? std::min(kernel, size - kernel + 1) / 8 : 0;
  stride_[axis] = std::max(least, rng.oneOf<Index>({1, 1, 2, 2, 3, kernel, rng.length(size + 2)}));
}

void SlidingWindow::draw(SampleContext& context) {
  Rng& rng = context.rng;
  const bool pads = pads_ && rng.chance(0.55);
  const bool dilates = dilates_ && rng.chance(0.4);
  const bool square = rng.chance(0.25);
  ceilMode_ = rng.chance(0.45);
  kernel_.resize(axes_);
  stride_.resize(axes_);
  for (int axis = 0; axis < axes_; ++axis) {
    const Index size = context.self.size(axis - axes_);
    if (square && axis > 0) {
      for (Shape* values : {&kernel_, &stride_, &padding_, &dilation_})
        (*values)[axis] = (*values)[0];
    } else {
      drawAxis(rng, axis, size, pads, dilates);
    }
    while (resultSize(axis, size) < 1) {
      Index& excess = dilation_[axis] > 1 ? dilation_[axis] : kernel_[axis];
      excess -= std::max<Index>(excess / 3, 1);
      padding_[axis] = std::min(padding_[axis], kernel_[axis] / 2);
    }
  }
  if (rng.chance(0.1)) {
    const Shape drawn = std::exchange(stride_, {});
    for (int axis = 0; axis < axes_; ++axis) {
      if (resultSize(axis, context.self.size(axis - axes_)) < 1) stride_ = drawn;
    }
  }
}

Index SlidingWindow::resultSize(int axis, Index size) const {
  const Index stride = strideAt(axis);
  const Index slack = size + 2 * padding_[axis] - dilation_[axis] * (kernel_[axis] - 1) - 1 +
                      (ceilMode_ ? stride - 1 : 0);
  if (slack < 0) return 0;
  const Index last = slack / stride;
  // In ceil mode a window may overhang the padding, but must start before the input ends.
  return ceilMode_ && last * stride >= size + padding_[axis] ? last : last + 1;
}

Shape SlidingWindow::resultShape(const TensorType& input) const {
  checkEach("kernel", kernel_, 1);
  checkEach("stride", stride_, 1);
  checkEach("padding", padding_, 0);
  checkEach("dilation", dilation_, 1);
  Shape sizes;
  for (int axis = 0; axis < axes_; ++axis) {
    require(padding_[axis] <= kernel_[axis] / 2, "padding is ", padding_,
            "; it must be at most half of the kernel, ", kernel_);
    sizes.push_back(resultSize(axis, input.size(axis - axes_)));
    require(sizes.back() > 0, "the window does not fit the shape ", input.shape,
            "; use a smaller kernel or dilation");
  }
  return withLastAxes(input.shape, sizes);
}

double SlidingWindow::work(const TensorType& input, const TensorType& result) const {
  auto terms = static_cast<double>(result.elements());
  for (int axis = 0; axis < axes_; ++axis) {
    terms *=
        static_cast<double>(std::min(kernel_[axis], input.size(axis - axes_) + padding_[axis]));
  }
  return terms;
}

Windows SlidingWindow::windows(const TensorType& input) const {
  Windows windows(axes_);
  for (int axis = 0; axis < axes_; ++axis) {
    const Index size = input.size(axis - axes_);
    const Index step = dilation_[axis];
    const Index count = resultSize(axis, size);
    windows[axis].reserve(count);
    for (Index position = 0; position < count; ++position) {
      const Index start = position * strideAt(axis) - padding_[axis];
      const Index skipped = start < 0 ? ceilDiv(-start, step) : 0;
      const Index inside = std::min(kernel_[axis], ceilDiv(size - start, step));
      windows[axis].push_back({start + skipped * step, std::max<Index>(inside - skipped, 0), step,
                               std::min(kernel_[axis], size + padding_[axis] - start)});
    }
  }
  return windows;
}

Arguments SlidingWindow::arguments() const {
  Arguments arguments{"self", {"kernel_size", kernel_}, "stride", "padding"};
  if (dilates_) arguments.emplace_back("dilation");
  arguments.emplace_back("ceil_mode");
  return arguments;
}

PythonCall SlidingWindow::python(std::string function) const {
  return PythonCall(std::move(function), {"input", "kernel"})
      .with("stride", stride_, {})
      .with("padding", padding_, Shape(axes_, 0))
      .with("dilation", dilation_, Shape(axes_, 1))
      .with("ceil_mode", ceilMode_, false);
}

void AdaptiveWindow::draw(SampleContext& context) {
  size_ = context.rng.chance(0.1) ? Shape(axes_, 1) : drawResizedAxes(context, axes_);
}

Shape AdaptiveWindow::resultShape(const TensorType& input) const {
  return withLastAxes(input.shape, size_);
}

double AdaptiveWindow::work(const TensorType& input, const TensorType& result) const {
  auto terms = static_cast<double>(result.elements());
  for (int axis = 0; axis < axes_; ++axis) {
    terms *= static_cast<double>(ceilDiv(input.size(axis - axes_), size_[axis]) + 1);
  }
  return terms;
}

Windows AdaptiveWindow::windows(const TensorType& input) const {
  Windows windows(axes_);
  for (int axis = 0; axis < axes_; ++axis) {
    const Index size = input.size(axis - axes_);
    windows[axis].reserve(size_[axis]);
    for (Index position = 0; position < size_[axis]; ++position) {
      const Index first = position * size / size_[axis];
      const Index count = ceilDiv((position + 1) * size, size_[axis]) - first;
      windows[axis].push_back({first, count, 1, count});
    }
  }
  return windows;
}

Shape drawResizedAxes(SampleContext& context, int axes) {
  Rng& rng = context.rng;
  const Shape& shape = context.self.shape;
  Index elementBudget = context.elementBudget /
                        std::max<Index>(product(std::span(shape).first(shape.size() - axes)), 1);
  Shape sizes(axes);
  for (const Index axis : rng.permutation(axes)) {
    const Index size = context.self.size(axis - axes);
    const Index wanted = rng.oneOf<Index>({size, 2 * size, size * rng.between(2, 5), size / 2,
                                           size + rng.between(-2, 2), rng.between(1, 3 * size),
                                           rng.length(elementBudget), rng.length(elementBudget),
                                           rng.longLength(elementBudget)});
    sizes[axis] = std::max<Index>(std::min(wanted, elementBudget), 1);
    elementBudget /= sizes[axis];
  }
  return sizes;
}

Shape withLastAxes(Shape shape, const Shape& sizes) {
  checkEach("the result's size", sizes, 1);
  std::ranges::copy(sizes, shape.end() - std::ssize(sizes));
  return shape;
}

}  // namespace opdrift
