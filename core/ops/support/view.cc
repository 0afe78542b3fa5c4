#include "core/ops/support/view.h"

namespace opdrift {

Shape drawFactors(Rng& rng, Index elements, int rank) {
  Shape shape(rank, 1);
  if (elements == 0) {
    for (Index& size : shape) size = rng.between(1, 4);
    shape[0] = 0;
  }
  for (Index factor = 2; elements > 1; ++factor) {
    if (factor * factor > elements) factor = elements;
    for (; elements % factor == 0; elements /= factor) shape[rng.below(rank)] *= factor;
  }
  return shape;
}

}  // namespace opdrift
