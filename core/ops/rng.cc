#include "core/ops/rng.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace opdrift {

constexpr Index kLongestAxis = 2100;

Rng::Rng(std::string_view bytes) : bytes_(bytes), hashOfBytes_(hashOf(bytes)) {}

std::uint64_t Rng::next() {
  state_ += 0x9e3779b97f4a7c15U;
  if (bytes_.size() < 2) return mix(state_ ^ hashOfBytes_);
  const std::uint64_t drawn = hashOf(bytes_.substr(0, 2));
  bytes_.remove_prefix(2);
  return mix(state_ ^ drawn);
}

Index Rng::length(Index most) {
  most = std::max<Index>(most, 1);
  constexpr std::array<Index, 16> kWidths{16,  24,  32,  48,   64,   96,   128,  192,
                                          256, 512, 768, 1000, 1024, 2048, 4096, 8192};
  if (favoursWidths_ && most >= kWidths[0] && chance(0.9))
    return kWidths[below(std::ranges::upper_bound(kWidths, most) - kWidths.begin())];
  return chance(0.2) ? longLength(most) : between(1, std::min<Index>(most, 7));
}

Index Rng::longLength(Index most) {
  most = std::clamp<Index>(most, 1, kLongestAxis);
  if (most < 8 || chance(0.3)) return between(1, most);
  const auto widest = static_cast<Index>(std::log2(static_cast<double>(most)));
  const Index width = Index{1} << between(3, widest);
  const Index nearby = width + oneOf<Index>({-1, 0, 0, 1, 1, between(2, 9), width / 2});
  return std::min(nearby, most);
}

Index Rng::axis(const Shape& shape) {
  const Index axes = std::max<Index>(std::ssize(shape), 1);
  const Index axis = chance(0.4) ? std::ranges::max_element(shape) - shape.begin() : below(axes);
  return axis - (chance(0.3) ? axes : 0);
}

Shape Rng::permutation(int count) {
  Shape order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int i = count - 1; i > 0; --i) std::swap(order[i], order[below(i + 1)]);
  return order;
}

Index drawDivisor(Rng& rng, Index number) {
  Shape divisors{1};
  for (Index divisor = 2; divisor <= number; ++divisor) {
    if (number % divisor == 0) divisors.push_back(divisor);
  }
  return rng.pick(divisors);
}

double Rng::scalar(DType dtype) {
  if (chance(0.9)) return roundTo(dtype, scalar());
  const double end = chance(0.5) ? lowest(dtype) : info(dtype).largest;
  return isFloat(dtype) && chance(0.6) ? end * HUGE_VAL : end;
}

double Rng::scalar() {
  if (chance(0.5)) return oneOf({0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 0.1, 0.001, 10.0, 100.0});
  return static_cast<double>(between(-1000, 4000)) / 1000;
}

}  // namespace opdrift
