// The source of every random choice, and the distributions that operators share.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string_view>

#include "core/base/hash.h"
#include "core/ir/tensor.h"

namespace opdrift {

class Rng {
 public:
  explicit Rng(std::uint64_t seed) : state_(seed) {}
  // Each choice takes two of the bytes while they last, so a small edit makes a small change.
  explicit Rng(std::string_view bytes);

  Index below(Index count) {
    return static_cast<Index>(next() % static_cast<std::uint64_t>(count));
  }
  Index between(Index low, Index high) { return low + below(high - low + 1); }
  double unit() { return static_cast<double>(next() >> 11U) * 0x1p-53; }
  bool chance(double probability) { return unit() < probability; }

  template <class Item>
  Item oneOf(std::initializer_list<Item> items) {
    return items.begin()[below(std::ssize(items))];
  }
  template <class Items>
  auto pick(const Items& items) {
    return items[below(std::ssize(items))];
  }

  // From here on, lengths are mostly those of real layers.
  void favourWidths() { favoursWidths_ = true; }
  bool favoursWidths() const { return favoursWidths_; }

  // An axis length from 1 to `most`: mostly tiny, else one from longLength().
  Index length(Index most);
  // Next to a vector, warp or block width, or anywhere up to about 2,100.
  Index longLength(Index most);
  // An axis counted from either end, and more often than not the longest.
  Index axis(const Shape& shape);
  Shape permutation(int count);
  // A finite attribute value: an edge such as 0 or -1, or an ordinary real.
  double scalar();
  // Such a value that the dtype holds exactly, and now and then a huge or an infinite one.
  double scalar(DType dtype);

 private:
  std::uint64_t next();

  std::uint64_t state_ = 0;
  std::string_view bytes_;
  std::uint64_t hashOfBytes_ = 0;
  bool favoursWidths_ = false;
};

Index drawDivisor(Rng& rng, Index number);

}  // namespace opdrift
