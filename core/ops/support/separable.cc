#include "core/ops/support/separable.h"

#include <algorithm>
#include <memory>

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
  const auto source = backward ? &Tap::to : &Tap::from;
  const auto target = backward ? &Tap::from : &Tap::to;
  // A few blocks at a time stay in the cache, and do not wait for each other's additions.
  constexpr Index kBlocks = 8;
  for (Index first = 0; first < outer; first += kBlocks) {
    const Index blocks = std::min(kBlocks, outer - first);
    for (const Tap& tap : map.taps) {
      const typename Cell::Factor factor(tap);
      const Cell* from = cells + first * fromSize + tap.*source * inner;
      Cell* to = next + first * toSize + tap.*target * inner;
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

// Carries a few planes at a time through every axis, so that their cells stay in the cache.
template <class Cell>
class Sweep {
 public:
  Sweep(const AxisMaps& maps, bool backward) : backward_(backward) {
    const auto before = backward ? &AxisMap::toSize : &AxisMap::fromSize;
    const auto after = backward ? &AxisMap::fromSize : &AxisMap::toSize;
    Shape sizes;
    sizes.reserve(maps.size());
    passes_.reserve(maps.size());
    for (const AxisMap& map : maps) {
      sizes.push_back(map.*before);
      passes_.push_back({&map, map.*after});
    }
    // Shrinking axes go first, so that nothing in between is larger than both ends.
    std::ranges::sort(passes_, [&](const Pass& a, const Pass& b) {
      return a.length * b.map->*before < b.length * a.map->*before;
    });
    planeBefore_ = product(sizes);
    for (Pass& pass : passes_) {
      const Index axis = pass.map - maps.data();
      pass.outer = product(std::span(sizes).first(axis));
      pass.inner = product(std::span(sizes).subspan(axis + 1));
      sizes[axis] = pass.length;
    }
    planeAfter_ = product(sizes);
  }

  // Calls finish(first, cells) for each part of the result.
  template <class CellOf, class Finish>
  void run(const Values& values, CellOf cellOf, Finish finish) const {
    constexpr Index kCells = 2048;
    if (values.empty()) return;
    const Index plane = std::max(planeBefore_, planeAfter_);
    const Index all = std::ssize(values) / planeBefore_;
    const Index together = std::clamp<Index>(kCells / plane, 1, all);
    const auto memory = std::make_unique_for_overwrite<Cell[]>(2 * together * plane);
    vectorized([&] {
      for (Index first = 0; first < all; first += together) {
        const Index planes = std::min(together, all - first);
        const auto part = std::span(values).subspan(first * planeBefore_, planes * planeBefore_);
        if (std::is_same_v<Cell, NonFinite> && allFinite(part)) continue;
        Cell* cells = memory.get();
        Cell* next = cells + together * plane;
        for (std::size_t i = 0; i < part.size(); ++i) cells[i] = cellOf(part[i]);
        for (const Pass& pass : passes_) {
          std::fill_n(next, planes * pass.outer * pass.length * pass.inner, Cell{});
          sweepAxis(*pass.map, backward_, planes * pass.outer, pass.inner, cells, next);
          std::swap(cells, next);
        }
        finish(first * planeAfter_, std::span<const Cell>(cells, planes * planeAfter_));
      }
    });
  }

 private:
  struct Pass {
    const AxisMap* map;
    Index length;  // Of its axis, afterwards.
    Index outer = 0;
    Index inner = 0;
  };

  bool backward_;
  std::vector<Pass> passes_;
  Index planeBefore_;
  Index planeAfter_;
};

void addNonFinite(const AxisMaps& maps, bool backward, const Values& values, ExpectedTensor& out) {
  const auto cellOf = [](double x) { return NonFinite{std::isfinite(x) ? 0 : x, false}; };
  Sweep<NonFinite>(maps, backward).run(values, cellOf, [&](Index i, auto cells) {
    for (const NonFinite& cell : cells) {
      if (cell.possible) out.uncertainties[i] |= uncertain::kMayBeNonFinite;
      out.value[i++] += cell.certain;
    }
  });
}

void apply(const AxisMaps& maps, bool backward, const Values& values, const Precision& precision,
           Roundings roundings, ExpectedTensor& out) {
  const bool isFinite = allFinite(values);
  const auto cellOf = [isFinite](double x) {
    const double part = isFinite || std::isfinite(x) ? x : 0;
    return Finite{{part, std::abs(part), 0, 1}};
  };
  Sweep<Finite>(maps, backward)
      .run(values, cellOf, [&](Index first, auto cells) __attribute__((always_inline)) {
        const auto* sums = reinterpret_cast<const double*>(cells.data());
        out.setRange(precision, first, std::ssize(cells), [&](Index i, const Precision& p) {
          const Sum sum{sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3]};
          return sum.total(p, sum.terms * roundings.each + roundings.more);
        });
      });
  if (!isFinite) addNonFinite(maps, backward, values, out);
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
