#include "core/ops/support/kink.h"

#include <algorithm>

namespace opdrift {
namespace {

struct Member {
  Index index;
  Sides sides;
  double observed;

  double spread() const { return sides.right.value - sides.left.value; }
  bool isPlain() const {
    return std::isfinite(spread()) && (sides.left.uncertainties | sides.right.uncertainties) == 0;
  }
};

// Where a slope lies from the left side (0) to the right (1), and how surely that is known.
struct Blend {
  double share = 0.5;
  double uncertainty = 0.5;
};

Blend readBlend(const Precision& precision, const std::vector<Member>& members) {
  Blend best;
  for (const Member& member : members) {
    if (!member.isPlain() || !std::isfinite(member.observed)) continue;
    const auto& [left, right] = member.sides;
    const double uncertainty =
        (precision.bound(left.value, left.error) + precision.bound(right.value, right.error)) /
        std::abs(member.spread());
    if (uncertainty < best.uncertainty) {
      best = {std::clamp((member.observed - left.value) / member.spread(), 0.0, 1.0), uncertainty};
    }
  }
  return best;
}

void settle(const Precision& precision, const std::vector<Member>& members, ExpectedTensor& out) {
  const Blend blend = readBlend(precision, members);
  for (const Member& member : members) {
    const auto& [left, right] = member.sides;
    if (std::isfinite(member.spread())) {
      const double error = left.error + right.error + blend.uncertainty * std::abs(member.spread());
      out.set(member.index,
              Bounded{left.value + blend.share * member.spread(), error, left.uncertainties}.with(
                  right.uncertainties));
    } else {
      // Nothing lies between a finite and an infinite gradient, so either side will do.
      const bool tookRight =
          sameValue(member.observed, right.value) ||
          (std::isfinite(right.value) && !sameValue(member.observed, left.value) &&
           !std::isfinite(left.value));
      // A side that overflows leaves the slopes between the two unknown.
      const UncertaintyFlags overflow =
          (left.propagated() | right.propagated()) & uncertain::kOverflowInside;
      out.set(member.index, (tookRight ? right : left).with(overflow));
    }
  }
}

}  // namespace

void settleKinks(const Evaluation& node, const Values& deciding,
                 const std::function<Sides(Index)>& sidesAt, ExpectedTensor& out) {
  if (node.gradient == nullptr) return;
  std::vector<Member> atZero;
  std::vector<Member> atNan;
  for (Index i = 0; i < std::ssize(deciding); ++i) {
    if (deciding[i] == 0) atZero.push_back({i, sidesAt(i), node.gradient->values[i]});
    if (std::isnan(deciding[i])) atNan.push_back({i, sidesAt(i), node.gradient->values[i]});
  }
  settle(node.precision, atZero, out);
  const auto witness = std::ranges::find_if(atNan, &Member::isPlain);
  if (witness != atNan.end() && std::isnan(witness->observed)) {
    for (const Member& member : atNan) out.set(member.index, {NAN});
    return;
  }
  settle(node.precision, atNan, out);
  if (witness != atNan.end()) return;
  for (const Member& member : atNan) out.uncertainties[member.index] |= uncertain::kMayBeNonFinite;
}

}  // namespace opdrift
