// Shapes, and tensors on the host.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/ir/dtype.h"

namespace opdrift {

using Index = std::int64_t;
using Shape = std::vector<Index>;
using Strides = std::vector<Index>;
using Indices = std::vector<Index>;  // Axes, or a position along each axis.
using Values = std::vector<double>;

inline Index product(std::span<const Index> sizes) {
  Index count = 1;
  for (const Index size : sizes) count *= size;
  return count;
}

// The number of elements, were no axis empty.
double extentOf(const Shape& shape);
Strides contiguousStrides(const Shape& shape);
Indices coordinatesOf(Index flat, const Shape& shape);
Index flatIndex(const Indices& coordinates, const Shape& shape);

struct TensorType {
  DType dtype = DType::f32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  Index elements() const { return product(shape); }
  // A negative axis counts from the end.
  Index size(Index axis) const { return shape[axis < 0 ? axis + rank() : axis]; }
  bool operator==(const TensorType&) const = default;
};

std::string toString(const TensorType& type);

// Refuses a shape past the limits. After it, products of its sizes cannot overflow.
void checkShape(const Shape& shape);

// Every element type is held exactly as a double, in row-major order.
struct HostTensor {
  TensorType type;
  Values values;
};

// Calls visit(flat, offset, length, stride) for each run of evenly spaced elements, in row-major
// order. Axes that continue each other form one run.
template <class Visit>
void forEachRun(std::span<const Index> shape, std::span<const Index> strides, Visit visit) {
  const Index count = product(shape);
  Index length = 1;
  Index stride = 1;
  Index outer = std::ssize(shape);
  for (; outer > 0; --outer) {
    if (length == 1) stride = strides[outer - 1];
    if (shape[outer - 1] != 1 && strides[outer - 1] != length * stride) break;
    length *= shape[outer - 1];
  }
  Indices at(outer);
  Index offset = 0;
  for (Index flat = 0; flat < count; flat += length) {
    visit(flat, offset, length, stride);
    for (Index axis = outer - 1; axis >= 0; --axis) {
      offset += strides[axis];
      if (++at[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      at[axis] = 0;
    }
  }
}

// Calls visit(flat, offset) for each element in row-major order, with its offset under `strides`.
template <class Visit>
void forEachOffset(std::span<const Index> shape, std::span<const Index> strides, Visit visit) {
  forEachRun(shape, strides, [&](Index flat, Index offset, Index length, Index stride) {
    if (stride == 1) {  // Apart, so that it becomes vector code.
      for (Index i = 0; i < length; ++i) visit(flat + i, offset + i);
    } else {
      for (Index i = 0; i < length; ++i) visit(flat + i, offset + i * stride);
    }
  });
}

}  // namespace opdrift
