#include "oracles/generic/conditioning.h"

#include "oracles/evidence.h"

namespace opdrift {
namespace {

constexpr int kProbes = 24;
// A tiled operand has few values to move, and each call takes a tenth of a second.
constexpr int kTiledProbes = 6;
constexpr double kProbeRoundoffs = 8;
// Probes see a sample of the ways in which errors can combine.
constexpr double kSpreadMargin = 8;
// A kernel may form terms as large as its operands, or as 1, that cancel.
constexpr double kCancellationRoundoffs = 32;
// Few of the special functions are accurate to float64's last bits.
constexpr double kFinestRoundoff = 0x1p-40;
// The exponential of an operand up to here, and any small power, fits float32.
constexpr double kTameOperand = 16;

SharedTensor widened(const SharedTensor& tensor) {
  if (!isFloat(tensor->type.dtype) || tensor->type.dtype == DType::f64) return tensor;
  return std::make_shared<HostTensor>(HostTensor{{DType::f64, tensor->type.shape}, tensor->values});
}

bool isWild(const HostTensor& tensor) {
  const DTypeInfo& type = info(workingType(tensor.type.dtype));
  // A variance adds up squares, and merges its parts by the product of their counts.
  const auto count = static_cast<double>(tensor.values.size());
  return isFloat(tensor.type.dtype) && std::ranges::any_of(tensor.values, [&](double value) {
           return !(value * value * count * count <= type.largest) ||
                  (value != 0 && value * value < type.smallestNormal);
         });
}

// A kernel may subtract the edge of a range from an operand, as histc does, and round that.
double largestEdgeIn(const GenericCall& call) {
  double largest = 0;
  for (const Attribute& attribute : call.node().attributes) {
    if (attribute.name != "min" && attribute.name != "max") continue;
    if (const auto* whole = std::get_if<Index>(&attribute.value))
      largest = std::max(largest, std::abs(static_cast<double>(*whole)));
    if (const auto* real = std::get_if<double>(&attribute.value))
      largest = std::max(largest, finiteSize(*real));
  }
  return largest;
}

// Probes come in pairs of opposite sign. The first pair moves every element the whole way.
SharedTensor nudged(HostTensor tensor, int probe, double roundoff, double edge, Rng& rng) {
  // Stable algorithms promise a small error in the operand as a whole, and not in each element.
  const double floor =
      probe % 4 < 2 ? 0 : std::max(largestIn(tensor.values) / kProbeRoundoffs, edge);
  for (double& value : tensor.values) {
    const double size = std::abs(value) + (value == 0 || floor > 0 ? std::max(floor, roundoff) : 0);
    value += (probe % 2 == 0 ? 1 : -1) * (probe < 2 ? 1 : 2 * rng.unit() - 1) * kProbeRoundoffs *
             roundoff * size;
  }
  roundAll(tensor.type.dtype, tensor.values);
  return std::make_shared<HostTensor>(std::move(tensor));
}

void widenSpreads(std::vector<Values>& spreads, const HostTensors& centre,
                  const HostTensors& seen) {
  const bool isShaped = haveSameShapes(seen, centre);
  for (std::size_t k = 0; k < centre.size(); ++k) {
    for (std::size_t i = 0; i < spreads[k].size(); ++i) {
      const double moved = isShaped ? seen[k]->values[i] : NAN;
      const double distance =
          sameValue(moved, centre[k]->values[i]) ? 0 : std::abs(moved - centre[k]->values[i]);
      spreads[k][i] = std::max(spreads[k][i], std::isnan(distance) ? HUGE_VAL : distance);
    }
  }
}

}  // namespace

Conditioning::Conditioning(const GenericCall& call, const Observation& plain, bool strict)
    : call_(call),
      plain_(plain),
      strict_(strict),
      roundoff_(kFinestRoundoff),
      operandScale_(std::max(1.0, largestIn(call.operands()))) {
  for (const HostTensors* tensors : {&call.operands(), &plain.results}) {
    for (const SharedTensor& tensor : *tensors)
      roundoff_ = std::max(roundoff_, info(tensor->type.dtype).roundoff);
  }
  hasWildOperands_ =
      std::ranges::any_of(call.operands(), [](const SharedTensor& each) { return isWild(*each); });
}

const Observation* Conditioning::wide() {
  if (!wide_) {
    HostTensors operands = call_.operands();
    std::ranges::transform(operands, operands.begin(), widened);
    wide_ = call_.observe(CallStyle::float64, std::move(operands));
  }
  return wide_->hasReturned() && haveSameShapes(wide_->results, plain_.results) ? &*wide_ : nullptr;
}

void Conditioning::probe() {
  const bool isWide = wide() != nullptr;
  const HostTensors& centre = (isWide ? *wide() : plain_).results;
  const double edge = largestEdgeIn(call_);
  for (const SharedTensor& result : centre) spreads_.emplace_back(result->values.size());
  for (int probe = 0; probe < (call_.isTiled() ? kTiledProbes : kProbes); ++probe) {
    Rng rng(mix(probe / 2));
    HostTensors operands = call_.operands();
    for (SharedTensor& operand : operands) {
      if (isFloat(operand->type.dtype))
        operand = nudged(*(isWide ? widened(operand) : operand), probe, roundoff_, edge, rng);
    }
    const Observation seen =
        call_.observe(isWide ? CallStyle::float64 : CallStyle::plain, std::move(operands));
    // Otherwise it has left the operator's domain, which says nothing of the results inside that.
    if (seen.hasReturned()) widenSpreads(spreads_, centre, seen.results);
  }
}

ExpectedTensor Conditioning::allowance(std::size_t result, const HostTensor& actual,
                                       const HostTensor& centre, Against against) const {
  ExpectedTensor expected;
  expected.reset(std::ssize(centre.values));
  expected.value = centre.values;
  expected.exact = !isFloat(actual.type.dtype);
  double scale = 0;
  for (const double value : centre.values) scale = std::max(scale, finiteSize(value));
  // Half of the digits must be right, as measured on the largest element.
  const double floor =
      std::sqrt(roundoff_) * scale + kCancellationRoundoffs * roundoff_ * operandScale_;
  const bool mayOverflow = actual.type.dtype == DType::f16 || operandScale_ > kTameOperand ||
                           scale * scale > info(DType::f32).largest;
  // What jumps out of one element, as a count in a histogram does, may land in any other.
  const double widest = spreads_.empty() ? 0 : largestIn(spreads_[result]);
  const bool isUnsteady =
      expected.exact ? widest > 0 : kSpreadMargin * widest > std::max(scale, floor);
  for (Index i = 0; i < expected.size(); ++i) {
    const double spread = spreads_.empty() ? 0 : spreads_[result][i];
    const double value = actual.values[i];
    expected.error[i] = expected.exact ? 0 : floor + kSpreadMargin * finiteSize(spread);
    if (sameValue(value, centre.values[i])) continue;

    if (isUnsteady) expected.uncertainties[i] |= uncertain::kIllConditioned;
    if (hasWildOperands_ && !strict_) expected.uncertainties[i] |= uncertain::kConvention;
    if (expected.exact && std::abs(value) >= kLargestExact)
      expected.uncertainties[i] |= uncertain::kPastExact;
    if (!std::isfinite(centre.values[i]) ||
        (!std::isfinite(value) && mayOverflow && against == Against::float64))
      expected.uncertainties[i] |= uncertain::kOverflowInside;
  }
  return expected;
}

std::optional<WorstElement> Conditioning::conclude(const ExpectedTensor& expected,
                                                   const HostTensor& actual) const {
  const Precision precision(actual.type.dtype, false, strict_);
  Comparison comparison = compare(expected, actual.values, precision);
  // Equal bits need no allowance, however wide that is.
  comparison.isBlind = comparison.isBlind && comparison.distance > 0;
  if (comparison.differs())
    return worstOf(expected, actual, comparison, precision, call_.backend().name);
  call_.counts().count(comparison, call_.backend().name);
  return std::nullopt;
}

std::optional<WorstElement> Conditioning::judge(std::size_t result, const HostTensor& actual,
                                                const HostTensor& centre, Against against) {
  ExpectedTensor expected = allowance(result, actual, centre, against);
  // Probes only widen the allowance, so only an alarm waits for them.
  if (spreads_.empty() &&
      compare(expected, actual.values, Precision(actual.type.dtype, false, strict_)).differs()) {
    probe();
    expected = allowance(result, actual, centre, against);
  }
  return conclude(expected, actual);
}

// A residual is small beside the product of the operands and the results, whatever the
// conditioning.
std::optional<WorstElement> Conditioning::judgeIdentity(const HostTensor& actual,
                                                        const HostTensor& expected) {
  const double scale =
      std::max({largestIn(expected.values), operandScale_ * largestIn(plain_.results),
                operandScale_ * operandScale_});
  ExpectedTensor allowed;
  allowed.reset(std::ssize(expected.values));
  allowed.value = expected.values;
  allowed.exact = !isFloat(actual.type.dtype);
  // A trace is one number, and as many terms went into it as into a matrix.
  const double terms = std::sqrt(static_cast<double>(
      std::max({Index{1}, allowed.size(), call_.operands()[0]->type.elements()})));
  std::ranges::fill(allowed.error, finiteSize(kCancellationRoundoffs * roundoff_ * scale * terms));
  if (hasWildOperands_ || !std::isfinite(scale))
    std::ranges::fill(allowed.uncertainties, uncertain::kConvention);
  return conclude(allowed, actual);
}

}  // namespace opdrift
