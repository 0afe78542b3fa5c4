#include "core/ops/support/separable.h"

#include <algorithm>
#include <functional>
#include <memory>

namespace opdrift {
namespace {

// Eigen would fix the width of its instructions at compile time.
using Lanes = double __attribute__((vector_size(32)));

// The finite part of a partial sum: its value, its magnitude, that magnitude with every weight at
// its largest, and its number of terms. A tap then costs one product.
struct Finite {
  Lanes lanes;

  static Finite of(double x) { return {{x, std::abs(x), std::abs(x), 1}}; }

  void add(const Finite& weight, const Finite& from) { lanes += weight.lanes * from.lanes; }
};

// The infinities and NaNs of a partial sum.
struct NonFinite {
  double certain;
  bool possible;

  void add(const Tap& tap, const NonFinite& from) {
    const bool surelyWeighted = std::abs(tap.weight) > tap.error;
    if (surelyWeighted) certain += tap.weight * from.certain;
    possible = possible || from.possible || (!surelyWeighted && from.certain != 0);
  }
};

template <class Cell, class WeightOf>
[[gnu::always_inline]] inline void sweepAxis(const AxisMap& map, WeightOf weightOf, bool backward,
                                             Index outer, Index inner, const Cell* __restrict cells,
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
      const auto weight = weightOf(tap);
      const Cell* from = cells + first * fromSize + tap.*source * inner;
      Cell* to = next + first * toSize + tap.*target * inner;
      for (Index block = 0; block < blocks; ++block, from += fromSize, to += toSize) {
        if (inner == 1) {
          to->add(weight, *from);
        } else {
          for (Index i = 0; i < inner; ++i) to[i].add(weight, from[i]);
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
  template <class CellOf, class WeightOf, class Finish>
  void run(const Values& values, CellOf cellOf, WeightOf weightOf, Finish finish) const {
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
          sweepAxis(*pass.map, weightOf, backward_, planes * pass.outer, pass.inner, cells, next);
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
  Sweep<NonFinite>(maps, backward).run(values, cellOf, std::identity(), [&](Index i, auto cells) {
    for (const NonFinite& cell : cells) {
      if (cell.possible) out.uncertainties[i] |= uncertain::kMayBeNonFinite;
      out.value[i++] += cell.certain;
    }
  });
}

void apply(const AxisMaps& maps, bool backward, const Values& values, const Precision& precision,
           Roundings roundings, ExpectedTensor& out) {
  // The error is the difference of two magnitudes, whose own rounding would hide float64's.
  const double gain = precision.dtype == DType::f64 ? 0x1p20 : 1;
  const auto weightOf = [gain](const Tap& tap) {
    return Finite{Finite::of(tap.weight).lanes + Lanes{0, 0, gain * tap.error, 0}};
  };
  const auto finish = [&](Index first, auto cells) __attribute__((always_inline)) {
    const auto* sums = reinterpret_cast<const double*>(cells.data());
    out.setRange(
        precision, first, std::ssize(cells), [&, loss = 1 / gain](Index i, const Precision& p) {
          const double magnitude = sums[4 * i + 1];
          const double reach = sums[4 * i + 2];
          const Sum sum{sums[4 * i], magnitude, reach == magnitude ? 0 : (reach - magnitude) * loss,
                        sums[4 * i + 3]};
          return sum.total(p, sum.terms * roundings.each + roundings.more);
        });
  };
  const bool isFinite = allFinite(values);
  Values finite = isFinite ? Values() : values;
  for (double& x : finite) x = std::isfinite(x) ? x : 0;
  Sweep<Finite>(maps, backward)
      .run(isFinite ? values : finite, [](double x) { return Finite::of(x); }, weightOf, finish);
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
