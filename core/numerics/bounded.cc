#include "core/numerics/bounded.h"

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

bool allFinite(std::span<const double> values) {
  return vectorized([=] {
    Index others = 0;
    for (const double value : values) others += std::isfinite(value) ? 0 : 1;
    return others == 0;
  });
}

void ExpectedTensor::reset(Index elements) {
  const auto zero = [&](auto& items) {
    items.clear();
    items.resize(elements);
  };
  zero(value);
  zero(error);
  zero(uncertainties);
  exact = integral = false;
}

bool Sum::cancels() const {
  return std::isfinite(squares) && squares > 1e-280 && value * value <= 64 * squares;
}

Bounded Sum::total(const Precision& p, double storedRoundings, Terms kind) const {
  // In float32 that is 0.1% of the magnitude.
  constexpr double kDeepestCascade = 1 << 14;
  Bounded result = total(p, storedRoundings);
  if (terms < kLongSum || result.uncertainties != 0 || !std::isfinite(value) || !isFloat(p.dtype))
    return result;
  const double stores = p.half ? storedRoundings : 0;
  const double reach = magnitude + error;
  // Each is the sum of what the partial sums' roundings add, in units of the roundoff.
  double inWork =
      (kFunctionRoundoffs + (kind.areCascaded ? std::min(terms, kDeepestCascade) : terms)) * reach;
  double inStore = stores * reach;
  if (kind.areRandom && !p.half) {
    // The second part is for small terms that a large partial sum swallows.
    const double roundoffs = 4 * std::sqrt(terms) + terms * terms * p.workRoundoff;
    inWork = std::min(inWork, (kFunctionRoundoffs + roundoffs) * reach);
  }
  if (kind.areCentred && cancels()) {
    const double partialSums = std::sqrt(16 * squares + 4 * value * value);
    // Tensor cores cut off where others round, so their errors all lean one way.
    const double roundoffs = p.cuda && p.half ? 2 * terms : std::sqrt(terms);
    inWork = std::min(inWork, (kFunctionRoundoffs + roundoffs) * partialSums);
    // A few roundings may all meet the largest partial sum.
    inStore = std::min(inStore, std::sqrt(stores + std::min(stores, 8.0)) * partialSums);
  }
  if (kind.areIntegral && magnitude * p.workRoundoff <= 1) inWork = 0;
  if (kind.areIntegral && magnitude * p.storeRoundoff <= 1) inStore = 0;
  result.error = error + inWork * p.workRoundoff + inStore * p.storeRoundoff + terms * p.workTiny +
                 stores * p.storeTiny;
  return result;
}

void setTotals(const Precision& precision, const std::vector<Sum>& sums, ExpectedTensor& out,
               Roundings roundings, Terms kind) {
  if (kind.areIntegral || kind.areCentred) {
    for (Index i = 0; const Sum& sum : sums)
      out.set(i++, sum.total(precision, sum.terms * roundings.each + roundings.more, kind));
    return;
  }
  out.setEach(precision, [sums = sums.data(), roundings](Index i, const Precision& p) {
    return sums[i].total(p, sums[i].terms * roundings.each + roundings.more);
  });
}

}  // namespace opdrift
