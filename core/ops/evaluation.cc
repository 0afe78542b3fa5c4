#include "core/ops/operation.h"

namespace opdrift {

Terms Evaluation::termsOf(std::initializer_list<int> factors, Index count) const {
  if (static_cast<double>(count) < kLongSum) return {};
  Terms terms{.areWhole = true};
  for (const int k : factors) {
    const auto isWhole = [](double value) { return value == std::floor(value); };
    terms.areWhole =
        terms.areWhole && std::ranges::all_of(k < 0 ? cotangent->values : values(k), isWhole);
    terms.areCentred = terms.areCentred || (k < 0 ? cotangentDrawn : drawn[k]) == Drawn::aroundZero;
  }
  return terms;
}

}  // namespace opdrift
