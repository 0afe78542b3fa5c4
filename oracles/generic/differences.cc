#include "oracles/generic/differences.h"

namespace opdrift {
namespace {

constexpr double kSlopeTolerance = 1e-4;
// A result that is right to 2^-42 gives a slope that is right to this, with the shortest step.
constexpr double kNoise = 0x1p-22;
// No derivative uses the directions from this depth on.
constexpr std::size_t kOtherDepth = 2;
constexpr std::size_t kOtherDirections = 12;

}  // namespace

HostTensors moved(const GenericCall& call, HostTensors point, double size,
                  std::initializer_list<std::size_t> depths) {
  for (std::size_t number = 0; const std::size_t k : call.calls().varied) {
    HostTensor tensor = *point[k];
    for (const std::size_t depth : depths) {
      const Values along = direction(std::ssize(tensor.values), saltOf(depth, number));
      for (std::size_t i = 0; i < along.size(); ++i) tensor.values[i] += size * along[i];
    }
    point[k] = std::make_shared<HostTensor>(std::move(tensor));
    ++number;
  }
  return point;
}

Differences::Differences(const GenericCall& call, HostTensors point, std::vector<Transform> inner,
                         double size)
    : call_(call),
      point_(std::move(point)),
      inner_(std::move(inner)),
      size_(size),
      centre_(observeAt(point_)) {
  const double scale = largestIn(centre_.results);
  const auto isNarrow = [](const SharedTensor& result) { return result->type.dtype != DType::f64; };
  if (!centre_.hasReturned() || !std::isfinite(scale) ||
      std::ranges::any_of(centre_.results, isNarrow))
    return;
  std::optional<Step> first = step(size_, {inner_.size()});
  if (!first) return;
  slopes_ = std::move(first->slopes);
  bends_ = std::move(first->bends);
  double steepest = 0;
  for (const Values& slope : slopes_) steepest = std::max(steepest, largestIn(slope));
  tolerance_ = kSlopeTolerance * steepest + kNoise * std::max({1.0, scale, largestIn(point_)});
}

Observation Differences::observeAt(HostTensors point) const {
  Observation seen = call_.observe(CallStyle::plain, std::move(point), inner_);
  // What has no derivative counts as zeros one order up.
  std::erase_if(seen.results,
                [](const SharedTensor& result) { return result && !isFloat(result->type.dtype); });
  for (SharedTensor& result : seen.results) {
    if (!result) result = std::make_shared<HostTensor>(HostTensor{{DType::f64, {0}}});
  }
  return seen;
}

std::optional<Differences::Step> Differences::step(
    double size, std::initializer_list<std::size_t> depths) const {
  const Observation ahead = observeAt(moved(call_, point_, size, depths));
  const Observation behind = observeAt(moved(call_, point_, -size, depths));
  for (const Observation* side : {&ahead, &behind}) {
    if (!side->hasReturned() || !haveSameShapes(side->results, centre_.results) ||
        !std::isfinite(largestIn(side->results)))
      return std::nullopt;
  }
  Step step;
  for (std::size_t k = 0; k < centre_.results.size(); ++k) {
    const Values& here = centre_.results[k]->values;
    Values& slope = step.slopes.emplace_back(here.size());
    Values& bend = step.bends.emplace_back(here.size());
    for (std::size_t i = 0; i < here.size(); ++i) {
      const double rise = ahead.results[k]->values[i] - here[i];
      const double fall = here[i] - behind.results[k]->values[i];
      slope[i] = (rise + fall) / (2 * size);
      bend[i] = (rise - fall) / size;
    }
  }
  return step;
}

bool Differences::isSmooth() const {
  const std::size_t own = inner_.size();
  const double allowed = tolerance_ / 4;
  const auto holdsEverywhere = [&](const auto& holds) {
    for (std::size_t k = 0; k < slopes_.size(); ++k) {
      for (std::size_t i = 0; i < slopes_[k].size(); ++i) {
        if (!holds(k, i)) return false;
      }
    }
    return true;
  };
  // A curve's bend shrinks with the step, and a kink's does not.
  const std::optional<Step> longer = step(16 * size_, {own});
  const auto isCurve = [&](std::size_t k, std::size_t i) {
    return std::abs(slopes_[k][i] - longer->slopes[k][i]) <= allowed &&
           std::abs(bends_[k][i]) <= allowed + std::abs(longer->bends[k][i]) / 8;
  };
  if (!longer || !holdsEverywhere(isCurve)) return false;
  // A median of ties has no bend, but its slopes along most pairs of directions do not add up.
  for (std::size_t depth = kOtherDepth; depth < kOtherDepth + kOtherDirections; ++depth) {
    const std::optional<Step> other = step(size_, {depth});
    const std::optional<Step> both = step(size_, {own, depth});
    const auto addsUp = [&](std::size_t k, std::size_t i) {
      return std::abs(slopes_[k][i] + other->slopes[k][i] - both->slopes[k][i]) <= allowed;
    };
    if (!other || !both || !holdsEverywhere(addsUp)) return false;
  }
  return true;
}

}  // namespace opdrift
