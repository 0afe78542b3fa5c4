#include "core/ops/approx.h"

#include <cstring>

namespace opdrift {

Precision::Precision(DType dtype, bool onCuda, bool isStrict)
    : dtype(dtype), half(isHalf(dtype)), cuda(onCuda), strict(isStrict) {
  const DTypeInfo& work = info(workingType(dtype));
  const DTypeInfo& store = info(dtype);
  // In float64 the reference rounds as much as the kernel does.
  const double sides = dtype == DType::f64 ? 2 : 1;
  workRoundoff = sides * work.roundoff;
  workLargest = work.largest;
  workTiny = work.smallestNormal;
  storeRoundoff = sides * store.roundoff;
  storeLargest = store.largest;
  storeTiny = store.smallest;
  if (!isFloat(dtype)) workLargest = storeLargest = kLargestExact;
}

void Precision::coarsen(DType other) {
  const Precision theirs(other, cuda, strict);
  half = half || theirs.half;
  dtype = std::max(dtype, other);
  for (const auto member : {&Precision::workRoundoff, &Precision::workTiny,
                            &Precision::storeRoundoff, &Precision::storeTiny}) {
    this->*member = std::max(this->*member, theirs.*member);
  }
  workLargest = std::min(workLargest, theirs.workLargest);
  storeLargest = std::min(storeLargest, theirs.storeLargest);
}

void Estimate::reset(Index elements) {
  // The vector's own filling is a slower loop.
  const auto zero = [&](auto& items) {
    items.resize(elements);
    if (elements > 0) std::memset(items.data(), 0, elements * sizeof(items[0]));
  };
  zero(value);
  zero(error);
  zero(doubts);
  exact = false;
}

void setTotals(const Precision& precision, const std::vector<Sum>& sums, Estimate& out,
               Roundings roundings) {
  out.setEach(precision, [sums = sums.data(), roundings](Index i, const Precision& p) {
    return sums[i].total(p, sums[i].terms * roundings.each + roundings.more);
  });
}

}  // namespace opdrift
