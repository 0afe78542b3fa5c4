#include "fuzz/kernel/sampler.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/generate/tensors.h"
#include "core/ir/limits.h"

namespace opdrift::kernel {
namespace {

constexpr Index kSeeds = 100000;
constexpr std::size_t kMostTimings = 200;
constexpr double kSafeSeconds = 8;

// The choices of the dials, in their order.
enum class SizeStyle : std::uint8_t { example, powerOfTwo, nearPowerOfTwo, multiple, any };
enum class LayoutStyle : std::uint8_t { contiguous, one, cotangents, all };
enum class ValueStyle : std::uint8_t { example, ordinary, oneExtreme, allExtreme, nonFinite };

Values dtypeWeights(const Signature& signature) {
  Values weights;
  // float64 is there to show that it is refused or right, and that takes few calls.
  for (const DType dtype : signature.dtypes) weights.push_back(dtype == DType::f64 ? 0.3 : 1);
  weights[0] = 2.5;
  return weights;
}

Index drawSize(Rng& rng, SizeStyle style, const Size& size, Index room) {
  const auto widest = static_cast<Index>(std::log2(static_cast<double>(room)));
  const Index width = Index{1} << std::max(rng.between(0, widest), rng.between(0, widest));
  switch (style) {
    case SizeStyle::example:
      return size.example;
    case SizeStyle::powerOfTwo:
      return width;
    case SizeStyle::nearPowerOfTwo:
      return width + rng.oneOf<Index>({-1, 1, 1});
    case SizeStyle::multiple: {
      const Index unit = std::min(rng.oneOf<Index>({8, 16, 32, 64, 128}), width);
      return unit * rng.between(1, std::min(2 * width, room) / unit);
    }
    default:
      return rng.chance(0.15) ? 1 : rng.between(width, std::min(2 * width, room));
  }
}

// Large enough to break a careless formula, and far from where a sound one overflows float32.
Fill extremeFill(Rng& rng, DType dtype) {
  const Index top = dtype == DType::f16 ? 13 : 16;
  const double sign = rng.oneOf({1.0, 1.0, -1.0});
  switch (rng.below(6)) {
    case 0:
    case 1: {
      const double offset = sign * std::ldexp(1, static_cast<int>(rng.between(4, top)));
      const double spread = rng.oneOf({1.0, 4.0});
      return {FillKind::uniform, {offset - spread, offset + spread}};
    }
    case 2:
      return {FillKind::uniform, rng.oneOf<Values>({{-100, 100}, {-1000, 1000}, {-120, -80}})};
    case 3:
      return {FillKind::uniform, rng.oneOf<Values>({{-1e-3, 1e-3}, {-1e-5, 1e-5}, {0, 1e-4}})};
    case 4:
      return {FillKind::constant, {sign * rng.oneOf({0.0, 1e-3, 3.0, 100.0, 1000.0})}};
    default: {
      const Index high = rng.between(-12, top + (dtype == DType::f16 ? 0 : 4));
      return {FillKind::wide,
              {static_cast<double>(std::max<Index>(high - rng.oneOf<Index>({0, 4, 12}), -14)),
               static_cast<double>(high)}};
    }
  }
}

void drawFreeValues(Rng& rng, ValueStyle style, bool isSingledOut, Input& input) {
  const bool isExtreme =
      style == ValueStyle::allExtreme || (style == ValueStyle::oneExtreme && isSingledOut);
  if (!isFloat(input.type.dtype))
    return drawValues(rng, isExtreme ? ValueProfile::extreme : ValueProfile::ordinary, input);
  if (isExtreme) {
    input.contents.fill = extremeFill(rng, input.type.dtype);
  } else if (isSingledOut || rng.chance(0.6)) {
    drawValues(rng, ValueProfile::ordinary, input);
  }
  if (style != ValueStyle::nonFinite || !isSingledOut || input.storedCount() == 0) return;
  input.contents.patches.push_back(
      {rng.below(input.storedCount()), rng.oneOf<double>({NAN, HUGE_VAL, -HUGE_VAL})});
}

// Repair turns a value that is too large into the highest that the domain has.
void drawBoundedValues(Rng& rng, const Domain& domain, Input& input) {
  Contents& contents = input.contents;
  if (input.storedCount() == 0) return;
  const double end = domain.kind == Domain::Kind::choices ? rng.pick(domain.special)
                                                          : rng.pick(contents.fill.arguments);
  if (rng.chance(0.1)) contents.fill = {FillKind::constant, {end}};
  if (rng.chance(0.3)) contents.patches.push_back({rng.below(input.storedCount()), end});
  if (domain.special.empty() || rng.chance(0.3)) return;
  for (Index more = rng.between(1, 3); more > 0; --more)
    contents.patches.push_back({rng.below(input.storedCount()), rng.pick(domain.special)});
}

Layout drawOddLayout(Rng& rng, const Shape& shape) {
  const Layout layout = drawLayout(rng, shape);
  return layout == Layout{} ? drawLayout(rng, shape) : layout;
}

void drawCotangent(Rng& rng, bool variesLayout, Input& cotangent) {
  Contents& contents = cotangent.contents;
  contents.fill.seed = rng.below(kSeeds);
  if (rng.chance(0.25)) contents.fill = {FillKind::constant, {1}};
  if (rng.chance(0.1)) contents.fill = {FillKind::uniform, {0.5, 2}, rng.below(kSeeds)};
  if (variesLayout) contents.layout = drawOddLayout(rng, cotangent.type.shape);
}

}  // namespace

Dial::Dial(const Values& weights) {
  for (const double weight : weights) choices_.push_back({weight});
}

int Dial::turn(Rng& rng) {
  const auto weightOf = [](const Choice& choice) {
    return choice.weight * std::max((choice.compared + 1) / (choice.tried + 1), 0.05);
  };
  double total = 0;
  for (const Choice& choice : choices_) total += weightOf(choice);
  double roll = rng.unit() * total;
  for (last_ = 0; last_ + 1 < std::ssize(choices_); ++last_) {
    roll -= weightOf(choices_[last_]);
    if (roll < 0) break;
  }
  return last_;
}

void Dial::observe(bool wasCompared) {
  ++choices_[last_].tried;
  choices_[last_].compared += wasCompared ? 1 : 0;
}

Sampler::Sampler(Signature signature, std::uint64_t seed, double exampleSeconds)
    : signature_(std::move(signature)),
      rng_(seed),
      dtypes_(dtypeWeights(signature_)),
      layouts_(signature_.variesLayouts ? Values{5, 3, 1, 1} : Values{1}),
      values_({3, 4, signature_.variesExtremes ? 2.5 : 0, signature_.variesExtremes ? 0.7 : 0,
               signature_.drawsNonFinite ? 1.5 : 0}),
      sizes_(signature_.sizes.size(), Dial({1, 1.5, 3, 1, 3})) {
  const Shape example = signature_.exampleSizes();
  timings_.push_back({example, signature_.footprint(example), exampleSeconds});
}

double Sampler::predictedSeconds(const Shape& sizes, double power) const {
  const double footprint = signature_.footprint(sizes);
  double least = HUGE_VAL;
  for (const Timing& timing : timings_) {
    double growth = 1;
    for (std::size_t i = 0; i < sizes.size(); ++i)
      growth *= std::max(static_cast<double>(sizes[i]) / static_cast<double>(timing.sizes[i]), 1.0);
    least = std::min(
        least, timing.seconds * std::max(std::pow(growth, power), footprint / timing.footprint));
  }
  return least;
}

Shape Sampler::drawSizes(double elements) {
  const std::vector<Size>& all = signature_.sizes;
  Shape sizes;
  for (const Size& size : all) sizes.push_back(size.fitted(1));
  elements = std::max(elements, 4 * signature_.footprint(sizes));
  // The first takes what room it likes, unless the sizes are to share it.
  const bool shares = rng_.chance(0.4);
  Index left = std::ssize(all);
  for (const Index i : rng_.permutation(static_cast<int>(all.size()))) {
    const auto style = static_cast<SizeStyle>(sizes_[i].turn(rng_));
    Index room = 1;
    for (sizes[i] = 2; sizes[i] <= all[i].most && signature_.footprint(sizes) <= elements;
         sizes[i] *= 2)
      room = sizes[i];
    if (shares) room = std::llround(std::pow(room, 1.0 / static_cast<double>(left--)));
    sizes[i] = all[i].choices.empty()
                   ? all[i].fitted(drawSize(rng_, style, all[i], std::max<Index>(room, 3)))
                   : rng_.pick(all[i].choices);
  }
  return sizes;
}

void Sampler::drawContents(Call& call) {
  const auto layouts = static_cast<LayoutStyle>(layouts_.turn(rng_));
  const auto values = static_cast<ValueStyle>(values_.turn(rng_));
  const Index count = std::ssize(call.operands);
  const Index laidOut = rng_.below(count);
  const Index singledOut = rng_.chance(0.4) ? 0 : rng_.below(count);
  for (Index i = 0; i < count; ++i) {
    Input& input = call.operands[i];
    if (layouts == LayoutStyle::all || (layouts == LayoutStyle::one && i == laidOut))
      input.contents.layout = drawOddLayout(rng_, input.type.shape);
    if (const Domain& domain = signature_.parameters[i].domain; domain.kind != Domain::Kind::free) {
      drawBoundedValues(rng_, domain, input);
    } else if (values != ValueStyle::example) {
      drawFreeValues(rng_, values, i == singledOut, input);
    }
    Fill& fill = input.contents.fill;
    fill.seed = fill.isRandom() ? rng_.below(kSeeds) : 0;
  }
  for (Input& cotangent : call.cotangents)
    drawCotangent(rng_, layouts >= LayoutStyle::cotangents, cotangent);
}

Call Sampler::draw(double seconds) {
  // Most calls are small, as a large one costs as much as a hundred. The first few are not, so
  // that a slow kernel gets some too.
  const double roll = rng_.unit() * (++drawn_ < 200 ? 0.4 : 1);
  double elements = 1 << 10;
  if (roll < 0.22) elements = 1 << 14;
  if (roll < 0.02) elements = 1 << 17;
  if (roll < 0.001) elements = 1 << 20;
  for (int attempt = 0; attempt < 200; ++attempt) {
    lastSizes_ = drawSizes(elements);
    const bool isTooLarge = signature_.footprint(lastSizes_) > limits::kTensorElements;
    // Even a kernel whose time grows as a square must not be taken for one that hangs.
    const bool isTooSlow = predictedSeconds(lastSizes_) > seconds ||
                           predictedSeconds(lastSizes_, 2) > std::max(seconds, kSafeSeconds);
    if (isTooLarge || (attempt < 100 && isTooSlow)) {
      elements /= 2;
      continue;
    }
    Call call = signature_.plainCall(lastSizes_, signature_.dtypes[dtypes_.turn(rng_)]);
    drawContents(call);
    if (std::optional<Call> valid = signature_.repaired(std::move(call))) return std::move(*valid);
  }
  refuse("no call could be drawn; a tensor may have ", limits::kTensorElements,
         " elements at most, so try a smaller example");
}

void Sampler::observe(bool wasCompared, double seconds) {
  for (Dial* dial : {&dtypes_, &layouts_, &values_}) dial->observe(wasCompared);
  for (Dial& dial : sizes_) dial.observe(wasCompared);
  if (!wasCompared || seconds > 0.8 * predictedSeconds(lastSizes_, 1.25)) return;
  if (timings_.size() == kMostTimings) timings_.erase(timings_.begin() + 1);
  timings_.push_back({lastSizes_, signature_.footprint(lastSizes_), seconds});
}

}  // namespace opdrift::kernel
