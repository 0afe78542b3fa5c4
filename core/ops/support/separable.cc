#include "core/ops/support/separable.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace opdrift {
namespace {

// The finite part of a partial sum: its value, magnitude, error and number of terms. Eigen would
// fix the width of its instructions at compile time.
using Lanes = double __attribute__((vector_size(32)));

struct Finite {
  Lanes lanes;

  struct Factor {
    Lanes own;
    Lanes ofMagnitude;

    explicit Factor(const Tap& tap)
        : own{tap.weight, std::abs(tap.weight), std::abs(tap.weight) + tap.error, 1},
          ofMagnitude{0, 0, tap.error, 0} {}
  };

  void add(const Factor& factor, const Finite& from) {
    // Only the error's lane reads the magnitude, which may have overflowed.
    const Lanes magnitude = __builtin_shufflevector(from.lanes, from.lanes, 3, 3, 1, 3);
    lanes += factor.own * from.lanes + factor.ofMagnitude * magnitude;
  }
};

// The infinities and NaNs of a partial sum.
struct NonFinite {
  using Factor = Tap;

  double certain;
  bool possible;

  void add(const Tap& tap, const NonFinite& from) {
    const bool surelyWeighted = std::abs(tap.weight) > tap.error;
    if (surelyWeighted) certain += tap.weight * from.certain;
    possible = possible || from.possible || (!surelyWeighted && from.certain != 0);
  }
};

template <class Cell>
[[gnu::always_inline]] inline void sweepAxis(const AxisMap& map, bool backward, Index outer,
                                             Index inner, const Cell* __restrict cells,
                                             Cell* __restrict next) {
  const Index fromSize = (backward ? map.toSize : map.fromSize) * inner;
  const Index toSize = (backward ? map.fromSize : map.toSize) * inner;
  // A few blocks at a time stay in the cache, and do not wait for each other's additions.
  constexpr Index kBlocks = 8;
  for (Index first = 0; first < outer; first += kBlocks) {
    const Index blocks = std::min(kBlocks, outer - first);
    for (const Tap& tap : map.taps) {
      const typename Cell::Factor factor(tap);
      const Cell* from = cells + first * fromSize + (backward ? tap.to : tap.from) * inner;
      Cell* to = next + first * toSize + (backward ? tap.from : tap.to) * inner;
      for (Index block = 0; block < blocks; ++block, from += fromSize, to += toSize) {
        if (inner == 1) {
          to->add(factor, *from);
        } else {
          for (Index i = 0; i < inner; ++i) to[i].add(factor, from[i]);
        }
      }
    }
  }
}

// Two buffers that only grow, as most cells would otherwise be cleared twice.
template <class Cell>
Cell* buffer(int which, Index size) {
  static thread_local std::array<std::vector<Cell>, 2> buffers;
  if (std::ssize(buffers[which]) < size) buffers[which].resize(size);
  return buffers[which].data();
}

// Starts from buffer 0, and returns the one that holds the result.
template <class Cell>
const Cell* sweep(const AxisMaps& maps, bool backward, Index count) {
  const auto before = backward ? &AxisMap::toSize : &AxisMap::fromSize;
  const auto after = backward ? &AxisMap::fromSize : &AxisMap::toSize;
  Shape sizes;
  for (const AxisMap& map : maps) sizes.push_back(map.*before);
  // Shrinking axes go first, so that nothing in between is larger than both ends.
  Shape order(maps.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](Index a, Index b) {
    return maps[a].*after * maps[b].*before < maps[b].*after * maps[a].*before;
  });
  const Cell* cells = buffer<Cell>(0, count);
  for (int which = 0; const Index axis : order) {
    const AxisMap& map = maps[axis];
    const Index inner = product(std::span(sizes).subspan(axis + 1));
    const Index outer = count / (map.*before * inner);
    count = outer * map.*after * inner;
    Cell* next = buffer<Cell>(which ^= 1, count);
    if (count > 0) std::memset(next, 0, count * sizeof(Cell));
    vectorized([&] { sweepAxis(map, backward, outer, inner, cells, next); });
    cells = next;
    sizes[axis] = map.*after;
  }
  return cells;
}

void addNonFinite(const AxisMaps& maps, bool backward, const Values& values, ExpectedTensor& out) {
  for (auto* cell = buffer<NonFinite>(0, std::ssize(values)); const double value : values)
    *cell++ = {std::isfinite(value) ? 0 : value, false};
  const auto* cells = sweep<NonFinite>(maps, backward, std::ssize(values));
  for (Index i = 0; i < out.size(); ++i) {
    out.value[i] += cells[i].certain;
    if (cells[i].possible) out.uncertainties[i] |= uncertain::kMayBeNonFinite;
  }
}

void apply(const AxisMaps& maps, bool backward, const Values& values, const Precision& precision,
           Roundings roundings, ExpectedTensor& out) {
  const bool allFinite = vectorized([&, cell = buffer<Finite>(0, std::ssize(values))]() mutable {
    bool finite = true;
    for (const double value : values) {
      finite &= std::isfinite(value);
      const double part = std::isfinite(value) ? value : 0;
      (cell++)->lanes = Lanes{part, std::abs(part), 0, 1};
    }
    return finite;
  });
  const auto* sums =
      reinterpret_cast<const double*>(sweep<Finite>(maps, backward, std::ssize(values)));
  out.setEach(precision, [&](Index i, const Precision& p) {
    const Sum sum{sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3]};
    return sum.total(p, sum.terms * roundings.each + roundings.more);
  });
  if (!allFinite) addNonFinite(maps, backward, values, out);
}

}  // namespace

void applyMaps(const AxisMaps& maps, const Values& values, const Precision& precision,
               ExpectedTensor& out) {
  apply(maps, false, values, precision, {}, out);
}

void applyTransposedMaps(const AxisMaps& maps, const Values& values, const Precision& precision,
                         Roundings roundings, ExpectedTensor& out) {
  apply(maps, true, values, precision, roundings, out);
}

}  // namespace opdrift
