#include "core/ir/tensor.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/ir/limits.h"

namespace opdrift {

double extentOf(const Shape& shape) {
  double extent = 1;
  for (const Index size : shape) extent *= static_cast<double>(std::max<Index>(size, 1));
  return extent;
}

Strides contiguousStrides(const Shape& shape) {
  Strides strides(shape.size());
  Index stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<Index>(shape[axis], 1);
  }
  return strides;
}

Indices coordinatesOf(Index flat, const Shape& shape) {
  Indices at(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    at[axis] = flat % shape[axis];
    flat /= shape[axis];
  }
  return at;
}

Index flatIndex(const Indices& coordinates, const Shape& shape) {
  Index flat = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    flat = flat * shape[axis] + coordinates[axis];
  return flat;
}

std::string toString(const TensorType& type) { return strCat(info(type.dtype).name, type.shape); }

void checkShape(const Shape& shape) {
  require(std::ssize(shape) <= limits::kRank, "a tensor has ", shape.size(), " axes; the limit is ",
          limits::kRank);
  for (const Index size : shape) {
    require(size >= 0, "the shape ", shape, " has a negative size; sizes are 0 or more");
  }
  require(extentOf(shape) <= limits::kTensorElements, "the shape ", shape,
          " is too large; the limit is ", limits::kTensorElements, " elements a tensor");
}

}  // namespace opdrift
