#include "core/ir/experiment.h"

namespace opdrift {

std::vector<Transform> modesOf(CrossCheck check) {
  using enum Transform;
  switch (check) {
    case CrossCheck::reverse:
      return {reverse};
    case CrossCheck::forward:
      return {forward};
    case CrossCheck::reverseOverReverse:
      return {reverse, reverse};
    case CrossCheck::forwardOverReverse:
      return {reverse, forward};
    case CrossCheck::reverseOverForward:
      return {forward, reverse};
    case CrossCheck::forwardOverForward:
      return {forward, forward};
    default:
      return {};
  }
}

Values direction(Index elements, Index salt) {
  Values values(elements);
  for (Index i = 0; i < elements; ++i)
    values[i] = std::cos(static_cast<double>((i + salt) * (i + salt)));
  return values;
}

}  // namespace opdrift
