#include "core/ir/layout.h"

#include <algorithm>
#include <numeric>

#include "core/base/error.h"
#include "core/ir/limits.h"

namespace opdrift {
namespace {

Indices rowMajorOrder(std::size_t rank) {
  Indices order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// The shape of the dense tensor that the layout is a view of.
Shape backingShape(const Layout& layout, const Shape& shape) {
  Shape backing = storedShape(layout, shape);
  if (!layout.slice.isDense()) {
    Index& size = backing[layout.slice.axis];
    size = size * layout.slice.step + layout.slice.gap;
  }
  return backing;
}

bool isDenseIn(const Indices& order, std::span<const Index> shape, std::span<const Index> strides) {
  Index expected = 1;
  for (std::size_t i = order.size(); i-- > 0;) {
    const Index axis = order[i];
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= std::max<Index>(shape[axis], 1);
  }
  return true;
}

}  // namespace

Indices channelsLastOrder(int rank) {
  Indices order = rowMajorOrder(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

bool isPermutation(const Indices& axes, int rank) {
  return std::ssize(axes) == rank && std::ranges::is_permutation(axes, rowMajorOrder(rank));
}

void checkLayout(const Layout& layout, const Shape& shape) {
  const int rank = static_cast<int>(shape.size());
  const auto checkAxis = [&](Index axis) {
    require(axis >= 0 && axis < rank, "the layout names axis ", axis, ", but the tensor has ", rank,
            " axes, counted from 0");
  };
  const auto checkCount = [](std::string_view name, Index count, Index least) {
    require(count >= least && count <= limits::kTensorElements, "the layout's ", name, " is ",
            count, "; it must be from ", least, " to ", limits::kTensorElements);
  };
  require(layout.order.empty() || isPermutation(layout.order, rank), "permuted(...) must name each",
          " of the tensor's ", rank, " axes once, counted from 0");
  for (const Index axis : layout.expanded) checkAxis(axis);
  if (!layout.slice.isDense()) checkAxis(layout.slice.axis);
  checkCount("step", layout.slice.step, 1);
  checkCount("gap", layout.slice.gap, 0);
  checkCount("offset", layout.offset, 0);
  if (!layout.slice.isDense()) checkShape(backingShape(layout, shape));
}

Placement place(const Layout& layout, const Shape& shape) {
  const Shape backing = backingShape(layout, shape);
  Placement placement{Strides(shape.size()), layout.offset, layout.offset + product(backing)};
  Index stride = 1;
  for (Index i = std::ssize(shape) - 1; i >= 0; --i) {
    const Index axis = layout.order.empty() ? i : layout.order[i];
    placement.strides[axis] = stride;
    stride *= std::max<Index>(backing[axis], 1);
  }
  if (!layout.slice.isDense()) placement.strides[layout.slice.axis] *= layout.slice.step;
  for (const Index axis : layout.expanded) placement.strides[axis] = 0;
  return placement;
}

Shape storedShape(const Layout& layout, Shape shape) {
  for (const Index axis : layout.expanded) shape[axis] = std::min<Index>(shape[axis], 1);
  return shape;
}

Index storedCount(const Layout& layout, const Shape& shape) {
  return layout.expanded.empty() ? product(shape) : product(storedShape(layout, shape));
}

LayoutKind classify(std::span<const Index> shape, std::span<const Index> strides, Index offset) {
  Indices order = rowMajorOrder(shape.size());
  if (isDenseIn(order, shape, strides)) {
    return offset == 0 ? LayoutKind::contiguous : LayoutKind::offset;
  }
  for (const Index axis : order) {
    if (shape[axis] > 1 && strides[axis] == 0) return LayoutKind::expanded;
  }
  const int rank = static_cast<int>(shape.size());
  if (rank > 3 && isDenseIn(channelsLastOrder(rank), shape, strides)) {
    return LayoutKind::channelsLast;
  }
  std::ranges::sort(order, std::greater{}, [&](Index axis) { return strides[axis]; });
  return isDenseIn(order, shape, strides) ? LayoutKind::permuted : LayoutKind::sliced;
}

LayoutKind classify(const Layout& layout, const Shape& shape) {
  const Placement placement = place(layout, shape);
  return classify(shape, placement.strides, placement.offset);
}

}  // namespace opdrift
