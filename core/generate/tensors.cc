#include "core/generate/tensors.h"

#include <algorithm>

namespace opdrift {
namespace {

constexpr Index kSeeds = 100000;

double drawSpecial(Dice& dice, Temper temper, DType dtype) {
  const DTypeInfo& type = info(dtype);
  if (!isFloat(dtype)) {
    if (temper == Temper::tame) return std::max(dice.oneOf({0.0, 1.0, -1.0}), lowest(dtype));
    return dice.oneOf({lowest(dtype), lowest(dtype), type.largest, std::max(-1.0, lowest(dtype))});
  }
  const double sign = dice.oneOf({1.0, -1.0});
  if (temper == Temper::nonFinite && dice.chance(0.85)) {
    return dice.oneOf<double>({NAN, NAN, HUGE_VAL, -HUGE_VAL});
  }
  if (temper == Temper::tame) return sign * dice.oneOf({0.0, 0.0, 0.0, 1.0, 0.5, 20.0});
  // Near the ends of the type, and where exp and a square leave it.
  return sign * dice.oneOf({type.largest, type.largest / 2, type.smallest, type.smallestNormal,
                            std::ceil(std::sqrt(type.largest)), std::ceil(std::log(type.largest)),
                            std::floor(std::log(type.largest)), 1 + 2 * type.roundoff, 1e4, 1e-4});
}

Fill ordinaryFill(Dice& dice) {
  switch (dice.below(16)) {
    case 0:
      return {FillKind::integers, {-2, 2}};
    case 1:
      return {FillKind::integers, dice.oneOf<Values>({{0, 1}, {-9, 9}, {1, 4}})};
    case 2:
      return {FillKind::choice, {0.0, -0.0, 1, -1}};
    case 3:
      return dice.chance(0.5)
                 ? Fill{FillKind::constant, {dice.oneOf({1.0, 1.0, 0.0, -0.0, -1.0, 0.1})}}
                 : Fill{FillKind::wide, {-8, 4}};
    case 4:
    case 5:
      return {FillKind::uniform, dice.oneOf<Values>({{0, 1}, {1, 4}, {0.5, 1.5}})};
    case 6:
      return {FillKind::uniform, dice.oneOf<Values>({{-4, -1}, {-1, 0}})};
    case 7:
      return {FillKind::uniform, dice.oneOf<Values>({{-10, 10}, {-30, 30}, {-0.01, 0.01}})};
    default:
      return {FillKind::uniform, dice.oneOf<Values>({{-1, 1}, {-2, 2}})};
  }
}

Fill wholeFill(Dice& dice, Temper temper, DType dtype) {
  const double low = lowest(dtype);
  const double high = info(dtype).largest;
  if (temper != Temper::tame && dice.chance(0.4))
    return {FillKind::choice, {low, high, std::max(-1.0, low), 1, 0}};
  const Values range =
      temper != Temper::tame
          ? Values{-0x1p31, 0x1p31}
          : dice.oneOf<Values>({{-2, 2}, {0, 1}, {-9, 9}, {1, 9}, {-9, -1}, {-100, 100}});
  return {FillKind::integers, {std::clamp(range[0], low, high), std::clamp(range[1], low, high)}};
}

Fill extremeFill(Dice& dice, DType dtype) {
  const DTypeInfo& type = info(dtype);
  const Index top = std::ilogb(type.largest);
  const Index bottom = std::ilogb(type.smallest);
  switch (dice.below(5)) {
    case 0: {  // Close together, far from zero.
      const double offset =
          dice.oneOf({1.0, -1.0}) *
          std::ldexp(1, static_cast<int>(dice.between(5, std::min<Index>(top - 2, 40))));
      return {FillKind::uniform, {offset - 4, offset + 4}};
    }
    case 1:
      return {FillKind::uniform, dice.oneOf<Values>({{-100, 100}, {-1000, 1000}, {-120, -80}})};
    case 2:
      return {FillKind::wide,
              {static_cast<double>(bottom), static_cast<double>(dice.between(bottom, 0))}};
    default: {
      const Index high = dice.between(bottom / 2, dice.chance(0.3) ? top : top / 2);
      const Index low = std::max(high - dice.oneOf<Index>({2, 10, 60}), bottom);
      return {FillKind::wide, {static_cast<double>(low), static_cast<double>(high)}};
    }
  }
}

// The ends matter most: one is in a kernel's vector body, the other in its scalar tail.
Index drawPosition(Dice& dice, Index count) {
  return dice.oneOf<Index>({0, count - 1, dice.below(count), dice.below(count)});
}

void drawClasses(Dice& dice, const Request& request, Input& input) {
  const auto last = static_cast<double>(std::max<Index>(request.classes - 1, 0));
  Fill& fill = input.contents.fill;
  fill = {FillKind::integers, {0, last}, dice.below(kSeeds)};
  if (dice.chance(0.1)) fill = {FillKind::constant, {dice.oneOf({0.0, last})}};
  if (!request.ignoredClass || input.storedCount() == 0) return;
  const auto ignored = static_cast<double>(*request.ignoredClass);
  if (dice.chance(0.4)) {
    fill = {FillKind::choice, {ignored, 0, last, std::floor(last / 2)}, dice.below(kSeeds)};
  } else if (input.storedCount() > 1 || dice.chance(0.2)) {
    input.contents.patches.push_back({drawPosition(dice, input.storedCount()), ignored});
  }
}

}  // namespace

Temper drawTemper(Dice& dice) {
  const double roll = dice.unit();
  if (roll < 0.68) return Temper::tame;
  return roll < 0.81 ? Temper::extreme : Temper::nonFinite;
}

Shape drawShape(Dice& dice, const Subject& subject, Index room) {
  const int rank =
      subject.isImage
          ? dice.oneOf({subject.leastRank, subject.mostRank, subject.mostRank, subject.mostRank})
          : std::clamp(dice.oneOf({0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 5}),
                       subject.leastRank, subject.mostRank);
  Shape shape(rank, 1);
  Shape order = dice.permutation(rank);
  // The last axis is the one that most kernels vectorise, so it often gets first call on the room.
  if (rank > 1 && dice.chance(0.3))
    std::iter_swap(order.begin(), std::ranges::find(order, rank - 1));
  Index longAxes = room > 1000 ? dice.oneOf({1, 1, 1, 2}) : dice.oneOf({0, 0, 0, 1});
  for (const Index axis : order) {
    const bool isSpatial = subject.isImage && axis >= rank - (subject.mostRank - 2);
    const Index tiny =
        isSpatial ? dice.between(1, 9) : dice.oneOf<Index>({1, 1, 2, 2, 3, 3, 4, 5, 7});
    const Index share = longAxes > 1 ? room / 16 : room;
    shape[axis] = longAxes-- > 0 ? dice.longLength(share) : std::min(tiny, room);
    room /= shape[axis];
  }
  if (rank > 0 && subject.mayBeEmpty && dice.chance(0.025)) {
    if (!subject.isImage) shape[dice.below(rank)] = 0;
    if (subject.isImage && rank == subject.mostRank) shape[0] = 0;
  }
  return shape;
}

Shape drawModelShape(Dice& dice, const Subject& subject, Index elements) {
  const int rank = subject.isImage ? subject.mostRank
                                   : std::clamp(dice.oneOf({1, 2, 2, 2, 3, 3, 4, 4}),
                                                subject.leastRank, subject.mostRank);
  Shape shape(rank, 1);
  if (rank == 0) return shape;
  const bool isImage = subject.isImage || (rank == 4 && dice.chance(0.5));
  if (isImage) {
    const Index side = rank == 5 ? dice.oneOf({4, 7, 8, 14}) : dice.oneOf({7, 8, 14, 28, 32, 56});
    std::fill(shape.begin() + 2, shape.end(), rank == 3 ? side * side : side);
    shape[1] = dice.length(elements / product(shape));
  }
  for (int axis = rank - 1; axis > 0 && !isImage; --axis)
    shape[axis] = dice.length(elements / product(shape));
  shape[0] = std::max<Index>(elements / product(shape), 1);
  return shape;
}

Layout drawLayout(Dice& dice, const Shape& shape) {
  const int rank = static_cast<int>(shape.size());
  Layout layout;
  if (dice.chance(0.35)) return layout;
  do {
    const Index kind = rank == 0 ? 0 : dice.below(rank >= 4 ? 8 : 5);
    if (kind == 0) {
      layout.offset = dice.oneOf<Index>({1, 1, 2, 3, 5, 8, 17});
    } else if (kind == 1) {
      layout.slice = {dice.below(rank), dice.between(1, 3), dice.between(0, 2)};
      if (layout.slice.isDense()) layout.slice.gap = 1;
    } else if (kind == 2) {
      layout.expanded = dice.permutation(rank);
      layout.expanded.resize(dice.chance(0.7) ? 1 : dice.between(1, rank));
      std::ranges::sort(layout.expanded);
    } else if (rank > 1) {
      layout.order = kind < 5 ? dice.permutation(rank) : channelsLastOrder(rank);
      if (std::ranges::is_sorted(layout.order)) std::ranges::reverse(layout.order);
    }
  } while (dice.chance(0.15));
  return layout;
}

void addPatch(Dice& dice, Temper temper, Input& input) {
  const Index count = input.storedCount();
  if (count == 0) return;
  input.contents.patches.push_back(
      {drawPosition(dice, count), drawSpecial(dice, temper, input.type.dtype)});
}

void drawValues(Dice& dice, Temper temper, Input& input, const Subject& domain) {
  if (dice.chance(0.35)) temper = Temper::tame;
  const DType dtype = input.type.dtype;
  Fill& fill = input.contents.fill;
  if (!isFloat(dtype)) {
    fill = wholeFill(dice, temper, dtype);
  } else if (temper == Temper::extreme && dice.chance(0.7)) {
    fill = extremeFill(dice, dtype);
  } else if (temper == Temper::nonFinite && dice.chance(0.2)) {
    fill = {FillKind::choice, {drawSpecial(dice, temper, dtype)}};
    for (Index more = dice.below(6); more > 0; --more) fill.arguments.push_back(dice.scalar());
  } else if (std::isfinite(domain.domainEnd) && dice.chance(0.9)) {
    fill = {FillKind::uniform, {domain.domainStart, domain.domainEnd}};
  } else if (std::isfinite(domain.domainStart) && dice.chance(0.9)) {
    const double low = domain.domainStart + dice.oneOf({0.0, 0.25, 0.5, 1.0});
    fill = {FillKind::uniform, {low, low + dice.oneOf({1.0, 3.0, 10.0, 100.0})}};
  } else {
    fill = ordinaryFill(dice);
  }
  fill.seed = fill.isRandom() ? dice.below(kSeeds) : 0;
  input.contents.patches.clear();
  constexpr std::array kPatchChance{0.15, 0.5, 0.9};
  if (!dice.chance(kPatchChance[static_cast<std::size_t>(temper)])) return;
  for (Index count = dice.between(1, 3); count > 0; --count) addPatch(dice, temper, input);
}

Input drawInput(Dice& dice, Temper temper, DType dtype, const Request& request) {
  using Kind = Request::Kind;
  if (request.kind == Kind::classes || request.kind == Kind::givenIndices) dtype = DType::i64;
  Input input{{request.kind == Kind::mask ? DType::boolean : dtype, request.shape}};
  input.contents.layout = drawLayout(dice, request.shape);
  if (request.kind == Kind::classes) {
    drawClasses(dice, request, input);
  } else if (request.kind >= Kind::given) {
    input.contents.fill = request.fill;
    input.contents.fill.seed = request.fill.isRandom() ? dice.below(kSeeds) : 0;
    if (request.fill.kind == FillKind::values) input.contents.layout.expanded.clear();
  } else if (request.kind <= Kind::partner || !isFloat(input.type.dtype) || dice.chance(0.15)) {
    drawValues(dice, temper, input);
  } else {
    const Values range = request.kind == Kind::weights ? Values{0.25, 2} : Values{0, 1};
    input.contents.fill = {FillKind::uniform, range, dice.below(kSeeds)};
    if (dice.chance(0.2)) addPatch(dice, Temper::tame, input);
  }
  return input;
}

}  // namespace opdrift
