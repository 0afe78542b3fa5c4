#include "core/ops/bound_op.h"

namespace opdrift {

Terms Evaluation::termsOf(std::initializer_list<int> factors, Index count) const {
  if (static_cast<double>(count) < kLongSum) return {};
  Terms terms{.areIntegral = true};
  for (const int k : factors) {
    const auto isIntegral = [](double value) { return value == std::floor(value); };
    terms.areIntegral =
        terms.areIntegral && std::ranges::all_of(k < 0 ? cotangent->values : values(k), isIntegral);
    terms.areCentred = terms.areCentred || isCentred(k < 0 ? cotangentDrawn : drawn[k]);
  }
  return terms;
}

}  // namespace opdrift
