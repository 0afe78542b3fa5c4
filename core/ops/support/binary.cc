#include "core/ops/support/binary.h"

#include <algorithm>

namespace opdrift {

bool OtherNumber::draw(SampleContext& context, std::optional<double> safeInteger) {
  const DType self = context.self.dtype;
  if (self == DType::boolean || !context.rng.chance(0.3)) return false;
  value_ = {context.rng.scalar(self)};
  if (safeInteger && !isFloat(self) && value_[0] <= 0 && context.rng.chance(0.9))
    value_[0] = *safeInteger;
  return true;
}

void OtherNumber::check(Operands operands, DType dtype) const {
  require(isGiven() == (operands.size() == 1), "give either a second operand or other=");
  if (!isGiven()) return;
  require(operands[0].type.dtype != DType::boolean, "other= needs a tensor of numbers");
  checkExact("other", value_[0], dtype);
}

AtenCall OtherNumber::in(AtenCall call, std::string_view overload) const {
  if (isGiven()) call.name = strCat(call.base(), '.', overload);
  return call;
}

Shape broadcastStrides(const Shape& operand, const Shape& result) {
  Shape strides = contiguousStrides(operand);
  for (std::size_t axis = 0; axis < operand.size(); ++axis) {
    if (operand[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), result.size() - operand.size(), 0);
  return strides;
}

Shape broadcastShape(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  auto size = result.end() - std::ssize(shorter);
  for (const Index other : shorter) {
    require(*size == other || *size == 1 || other == 1, "the shapes ", a, " and ", b,
            " do not broadcast; counted from the end, sizes must be equal or 1");
    if (*size == 1) *size = other;
    ++size;
  }
  return result;
}

Shape drawPartner(SampleContext& context) {
  Rng& rng = context.rng;
  Shape shape = context.self.shape;
  if (rng.chance(0.4)) return shape;
  Index elementBudget = context.elementBudget / std::max<Index>(context.self.elements(), 1);
  const auto grown = [&] {
    const Index size = rng.length(elementBudget);
    elementBudget /= size;
    return size;
  };
  for (Index& size : shape) {
    if (rng.chance(0.4)) size = size == 1 ? grown() : 1;
  }
  if (rng.chance(0.3)) {
    shape.erase(shape.begin(), shape.begin() + rng.between(0, std::ssize(shape)));
  } else if (shape.size() < 5 && rng.chance(0.2)) {
    shape.insert(shape.begin(), grown());
  }
  return shape;
}

Broadcast::Broadcast(const Values& values, const Shape& shape, const Shape& result)
    : original_(values.data()) {
  if (product(result) == std::ssize(values)) return;
  repeated_.resize(product(result));
  forEachOffset(result, broadcastStrides(shape, result),
                [&](Index flat, Index offset) { repeated_[flat] = values[offset]; });
}

void sumOverBroadcast(const Precision& precision, const ExpectedTensor& terms, const Shape& shape,
                      const Shape& result, ExpectedTensor& out, double storedRoundings,
                      Terms kind) {
  std::vector<Sum> sums(out.size());
  forEachOffset(result, broadcastStrides(shape, result), [&](Index i, Index offset) {
    sums[offset].add({terms.value[i], terms.error[i], terms.uncertainties[i]});
  });
  setTotals(precision, sums, out, {.more = storedRoundings}, kind);
}

}  // namespace opdrift
