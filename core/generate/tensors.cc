#include "core/generate/tensors.h"

#include <algorithm>

namespace opdrift {
namespace {

constexpr Index kSeeds = 100000;

double drawSpecial(Rng& rng, ValueProfile profile, DType dtype) {
  const DTypeInfo& type = info(dtype);
  if (!isFloat(dtype)) {
    if (profile == ValueProfile::ordinary)
      return std::max(rng.oneOf({0.0, 1.0, -1.0}), lowest(dtype));
    return rng.oneOf({lowest(dtype), lowest(dtype), type.largest, std::max(-1.0, lowest(dtype))});
  }
  const double sign = rng.oneOf({1.0, -1.0});
  if (profile == ValueProfile::nonFinite && rng.chance(0.85)) {
    return rng.oneOf<double>({NAN, NAN, HUGE_VAL, -HUGE_VAL});
  }
  if (profile == ValueProfile::ordinary) return sign * rng.oneOf({0.0, 0.0, 0.0, 1.0, 0.5, 20.0});
  // Near the ends of the type, and where exp and a square leave it.
  return sign * rng.oneOf({type.largest, type.largest / 2, type.smallest, type.smallestNormal,
                           std::ceil(std::sqrt(type.largest)), std::ceil(std::log(type.largest)),
                           std::floor(std::log(type.largest)), 1 + 2 * type.roundoff, 1e4, 1e-4});
}

Fill ordinaryFill(Rng& rng) {
  switch (rng.below(16)) {
    case 0:
      return {FillKind::integers, {-2, 2}};
    case 1:
      return {FillKind::integers, rng.oneOf<Values>({{0, 1}, {-9, 9}, {1, 4}})};
    case 2:
      return {FillKind::choice, {0.0, -0.0, 1, -1}};
    case 3:
      return rng.chance(0.5)
                 ? Fill{FillKind::constant, {rng.oneOf({1.0, 1.0, 0.0, -0.0, -1.0, 0.1})}}
                 : Fill{FillKind::wide, {-8, 4}};
    case 4:
    case 5:
      return {FillKind::uniform, rng.oneOf<Values>({{0, 1}, {1, 4}, {0.5, 1.5}})};
    case 6:
      return {FillKind::uniform, rng.oneOf<Values>({{-4, -1}, {-1, 0}})};
    case 7:
      return {FillKind::uniform, rng.oneOf<Values>({{-10, 10}, {-30, 30}, {-0.01, 0.01}})};
    default:
      return {FillKind::uniform, rng.oneOf<Values>({{-1, 1}, {-2, 2}})};
  }
}

Fill integralFill(Rng& rng, ValueProfile profile, DType dtype) {
  const double low = lowest(dtype);
  const double high = info(dtype).largest;
  if (profile != ValueProfile::ordinary && rng.chance(0.4))
    return {FillKind::choice, {low, high, std::max(-1.0, low), 1, 0}};
  const Values range =
      profile != ValueProfile::ordinary
          ? Values{-0x1p31, 0x1p31}
          : rng.oneOf<Values>({{-2, 2}, {0, 1}, {-9, 9}, {1, 9}, {-9, -1}, {-100, 100}});
  return {FillKind::integers, {std::clamp(range[0], low, high), std::clamp(range[1], low, high)}};
}

Fill extremeFill(Rng& rng, DType dtype) {
  const DTypeInfo& type = info(dtype);
  const Index top = std::ilogb(type.largest);
  const Index bottom = std::ilogb(type.smallest);
  switch (rng.below(5)) {
    case 0: {  // Close together, far from zero.
      const double offset =
          rng.oneOf({1.0, -1.0}) *
          std::ldexp(1, static_cast<int>(rng.between(5, std::min<Index>(top - 2, 40))));
      return {FillKind::uniform, {offset - 4, offset + 4}};
    }
    case 1:
      return {FillKind::uniform, rng.oneOf<Values>({{-100, 100}, {-1000, 1000}, {-120, -80}})};
    case 2:
      return {FillKind::wide,
              {static_cast<double>(bottom), static_cast<double>(rng.between(bottom, 0))}};
    default: {
      const Index high = rng.between(bottom / 2, rng.chance(0.3) ? top : top / 2);
      const Index low = std::max(high - rng.oneOf<Index>({2, 10, 60}), bottom);
      return {FillKind::wide, {static_cast<double>(low), static_cast<double>(high)}};
    }
  }
}

// The ends matter most: one is in a kernel's vector body, the other in its scalar tail.
Index drawPosition(Rng& rng, Index count) {
  return rng.oneOf<Index>({0, count - 1, rng.below(count), rng.below(count)});
}

void drawClasses(Rng& rng, const OperandSpec& spec, Input& input) {
  const auto last = static_cast<double>(std::max<Index>(spec.classes - 1, 0));
  Fill& fill = input.contents.fill;
  fill = {FillKind::integers, {0, last}, rng.below(kSeeds)};
  if (rng.chance(0.1)) fill = {FillKind::constant, {rng.oneOf({0.0, last})}};
  if (!spec.ignoredClass || input.storedCount() == 0) return;
  const auto ignored = static_cast<double>(*spec.ignoredClass);
  if (rng.chance(0.4)) {
    fill = {FillKind::choice, {ignored, 0, last, std::floor(last / 2)}, rng.below(kSeeds)};
  } else if (input.storedCount() > 1 || rng.chance(0.2)) {
    input.contents.patches.push_back({drawPosition(rng, input.storedCount()), ignored});
  }
}

}  // namespace

ValueProfile drawValueProfile(Rng& rng) {
  const double roll = rng.unit();
  if (roll < 0.68) return ValueProfile::ordinary;
  return roll < 0.81 ? ValueProfile::extreme : ValueProfile::nonFinite;
}

Shape drawShape(Rng& rng, const InputConstraint& self, Index elementBudget) {
  const int rank =
      self.isImage ? rng.oneOf({self.minRank, self.maxRank, self.maxRank, self.maxRank})
                   : std::clamp(rng.oneOf({0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 5}),
                                self.minRank, self.maxRank);
  Shape shape(rank, 1);
  Shape order = rng.permutation(rank);
  // The last axis is the one that most kernels vectorise, so it often gets first call on the room.
  if (rank > 1 && rng.chance(0.3))
    std::iter_swap(order.begin(), std::ranges::find(order, rank - 1));
  Index longAxes = elementBudget > 1000 ? rng.oneOf({1, 1, 1, 2}) : rng.oneOf({0, 0, 0, 1});
  for (const Index axis : order) {
    const bool isSpatial = self.isImage && axis >= rank - (self.maxRank - 2);
    const Index tiny =
        isSpatial ? rng.between(1, 9) : rng.oneOf<Index>({1, 1, 2, 2, 3, 3, 4, 5, 7});
    const Index share = longAxes > 1 ? elementBudget / 16 : elementBudget;
    shape[axis] = longAxes-- > 0 ? rng.longLength(share) : std::min(tiny, elementBudget);
    elementBudget /= shape[axis];
  }
  if (rank > 0 && self.mayBeEmpty && rng.chance(0.025)) {
    if (!self.isImage) shape[rng.below(rank)] = 0;
    if (self.isImage && rank == self.maxRank) shape[0] = 0;
  }
  return shape;
}

Shape drawModelShape(Rng& rng, const InputConstraint& self, Index elements) {
  const int rank =
      self.isImage ? self.maxRank
                   : std::clamp(rng.oneOf({1, 2, 2, 2, 3, 3, 4, 4}), self.minRank, self.maxRank);
  Shape shape(rank, 1);
  if (rank == 0) return shape;
  const bool isImage = self.isImage || (rank == 4 && rng.chance(0.5));
  if (isImage) {
    const Index side = rank == 5 ? rng.oneOf({4, 7, 8, 14}) : rng.oneOf({7, 8, 14, 28, 32, 56});
    std::fill(shape.begin() + 2, shape.end(), rank == 3 ? side * side : side);
    shape[1] = rng.length(elements / product(shape));
  }
  for (int axis = rank - 1; axis > 0 && !isImage; --axis)
    shape[axis] = rng.length(elements / product(shape));
  shape[0] = std::max<Index>(elements / product(shape), 1);
  return shape;
}

Layout drawLayout(Rng& rng, const Shape& shape) {
  const int rank = static_cast<int>(shape.size());
  Layout layout;
  if (rng.chance(0.35)) return layout;
  do {
    const Index kind = rank == 0 ? 0 : rng.below(rank >= 4 ? 8 : 5);
    if (kind == 0) {
      layout.offset = rng.oneOf<Index>({1, 1, 2, 3, 5, 8, 17});
    } else if (kind == 1) {
      layout.slice = {rng.below(rank), rng.between(1, 3), rng.between(0, 2)};
      if (layout.slice.isDense()) layout.slice.gap = 1;
    } else if (kind == 2) {
      layout.expanded = rng.permutation(rank);
      layout.expanded.resize(rng.chance(0.7) ? 1 : rng.between(1, rank));
      std::ranges::sort(layout.expanded);
    } else if (rank > 1) {
      layout.order = kind < 5 ? rng.permutation(rank) : channelsLastOrder(rank);
      if (std::ranges::is_sorted(layout.order)) std::ranges::reverse(layout.order);
    }
  } while (rng.chance(0.15));
  return layout;
}

void addPatch(Rng& rng, ValueProfile profile, Input& input) {
  const Index count = input.storedCount();
  if (count == 0) return;
  input.contents.patches.push_back(
      {drawPosition(rng, count), drawSpecial(rng, profile, input.type.dtype)});
}

void drawValues(Rng& rng, ValueProfile profile, Input& input, const InputConstraint& domain) {
  if (rng.chance(0.35)) profile = ValueProfile::ordinary;
  const DType dtype = input.type.dtype;
  Fill& fill = input.contents.fill;
  if (!isFloat(dtype)) {
    fill = integralFill(rng, profile, dtype);
  } else if (profile == ValueProfile::extreme && rng.chance(0.7)) {
    fill = extremeFill(rng, dtype);
  } else if (profile == ValueProfile::nonFinite && rng.chance(0.2)) {
    fill = {FillKind::choice, {drawSpecial(rng, profile, dtype)}};
    for (Index more = rng.below(6); more > 0; --more) fill.arguments.push_back(rng.scalar());
  } else if (std::isfinite(domain.domainEnd) && rng.chance(0.9)) {
    fill = {FillKind::uniform, {domain.domainStart, domain.domainEnd}};
  } else if (std::isfinite(domain.domainStart) && rng.chance(0.9)) {
    const double low = domain.domainStart + rng.oneOf({0.0, 0.25, 0.5, 1.0});
    fill = {FillKind::uniform, {low, low + rng.oneOf({1.0, 3.0, 10.0, 100.0})}};
  } else {
    fill = ordinaryFill(rng);
  }
  fill.seed = fill.isRandom() ? rng.below(kSeeds) : 0;
  input.contents.patches.clear();
  constexpr std::array kPatchChance{0.15, 0.5, 0.9};
  if (!rng.chance(kPatchChance[static_cast<std::size_t>(profile)])) return;
  for (Index count = rng.between(1, 3); count > 0; --count) addPatch(rng, profile, input);
}

Input drawInput(Rng& rng, ValueProfile profile, DType dtype, const OperandSpec& spec) {
  using Kind = OperandSpec::Kind;
  if (spec.kind == Kind::classes || spec.kind == Kind::givenIndices) dtype = DType::i64;
  Input input{{spec.kind == Kind::mask ? DType::boolean : dtype, spec.shape}};
  input.contents.layout = drawLayout(rng, spec.shape);
  if (spec.kind == Kind::classes) {
    drawClasses(rng, spec, input);
  } else if (spec.kind >= Kind::given) {
    input.contents.fill = spec.fill;
    input.contents.fill.seed = spec.fill.isRandom() ? rng.below(kSeeds) : 0;
    if (spec.fill.kind == FillKind::values) input.contents.layout.expanded.clear();
  } else if (spec.kind <= Kind::partner || !isFloat(input.type.dtype) || rng.chance(0.15)) {
    drawValues(rng, profile, input);
  } else {
    const Values range = spec.kind == Kind::weights ? Values{0.25, 2} : Values{0, 1};
    input.contents.fill = {FillKind::uniform, range, rng.below(kSeeds)};
    if (rng.chance(0.2)) addPatch(rng, ValueProfile::ordinary, input);
  }
  return input;
}

}  // namespace opdrift
