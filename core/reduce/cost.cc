#include "core/reduce/cost.h"

#include "core/base/text.h"

namespace opdrift {
namespace {

double costOf(double number) {
  if (number == 1) return 0;
  // Zero is a kink or a tie for many operators, where a script could not say what is right.
  if (number == 0 || !std::isfinite(number)) return std::isinf(number) ? 9 : 8;
  return static_cast<double>(formatReal(number).size()) + std::abs(std::log2(std::abs(number))) / 8;
}

double costOf(const Values& numbers) {
  double cost = 0;
  for (const double number : numbers) cost += costOf(number);
  return cost;
}

}  // namespace

double costOf(const Literal& literal) {
  const auto size = [](Index number) { return std::abs(static_cast<double>(number) - 0.25); };
  double cost = 0;
  if (const auto* whole = std::get_if<Index>(&literal)) cost = size(*whole);
  if (const auto* real = std::get_if<double>(&literal)) cost = costOf(*real);
  if (const auto* reals = std::get_if<Values>(&literal)) cost = costOf(*reals);
  if (const auto* list = std::get_if<Shape>(&literal)) {
    for (const Index entry : *list) cost += size(entry);
  }
  return cost;
}

double costOf(const Layout& layout) {
  double cost = static_cast<double>(layout.offset + 4 * std::ssize(layout.expanded));
  if (layout.offset != 0) cost += 2;
  if (!layout.slice.isDense())
    cost += static_cast<double>(2 + layout.slice.step + layout.slice.gap);
  if (layout.order.empty()) return cost;
  return cost + (layout.order == channelsLastOrder(static_cast<int>(layout.order.size())) ? 1 : 2);
}

double costOf(const Contents& contents) {
  // In the order of FillKind.
  constexpr std::array<double, 7> kFillCost{60, 30, 90, 50, 0, 4, 200};
  const Fill& fill = contents.fill;
  double cost = kFillCost[static_cast<std::size_t>(fill.kind)] + costOf(fill.arguments) +
                (fill.seed > 1 ? 1 : 0);
  for (const Patch& patch : contents.patches)
    cost += 5 + costOf(patch.value) + (patch.position > 0 ? 0.5 : 0);
  return cost;
}

}  // namespace opdrift
