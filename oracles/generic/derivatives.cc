#include "oracles/generic/derivatives.h"

#include <numeric>

#include "oracles/evidence.h"
#include "oracles/generic/differences.h"
#include "oracles/per_node.h"

namespace opdrift {
namespace {

// Outside this range a step is lost in rounding, or is longer than the operand.
constexpr double kLargestOperand = 4096;
constexpr double kSmallestOperand = 0x1p-14;
constexpr double kStep = 0x1p-20;
// For a formula that cancels next to the point, as one with a removable singularity does.
constexpr double kLongStep = 0x1p-12;
constexpr double kNearby = 0x1p-5;
constexpr std::size_t kNearbyDepth = 3;
constexpr double kJitter = 0x1p-46;
constexpr std::size_t kRoundingProbes = 6;
// A few probes see only a part of the range that rounding covers.
constexpr double kRoundingMargin = 4;
// Rounding seldom leaves two probes this much closer than the furthest two.
constexpr double kCampRatio = 0x1p16;

// One derivative in one mode, against the differences.
struct Attempt {
  enum class Is : std::uint8_t { right, wrong, refused, undefined };

  Is is;
  Observation derived;
  Comparison comparison;
  int result = 0;
  std::optional<WorstElement> worst;
  bool lacksGradient = false;  // Autograd treats some operand as a constant.
};

double dotWithDirection(const Values& values, Index salt) {
  const Values along = direction(std::ssize(values), salt);
  return std::inner_product(values.begin(), values.end(), along.begin(), 0.0);
}

SharedTensor scaledALittle(const SharedTensor& tensor) {
  if (!isFloat(tensor->type.dtype)) return tensor;
  HostTensor scaled = *tensor;
  for (double& value : scaled.values) value *= 1 + kNearby;
  roundAll(scaled.type.dtype, scaled.values);
  return std::make_shared<HostTensor>(std::move(scaled));
}

// Each varied element moves by some dozens of its own ulps.
HostTensors jittered(const GenericCall& call, HostTensors point, std::size_t probe) {
  for (const std::size_t k : call.calls().varied) {
    HostTensor tensor = *point[k];
    const Values along = direction(std::ssize(tensor.values), saltOf(kNearbyDepth + probe, k));
    for (std::size_t i = 0; i < along.size(); ++i) tensor.values[i] *= 1 + kJitter * along[i];
    point[k] = std::make_shared<HostTensor>(std::move(tensor));
  }
  return point;
}

double largestDifference(const HostTensors& one, const HostTensors& other) {
  double largest = 0;
  for (std::size_t k = 0; k < std::min(one.size(), other.size()); ++k) {
    if (!one[k] || !other[k] || one[k]->type != other[k]->type) continue;
    for (std::size_t i = 0; i < one[k]->values.size(); ++i)
      largest = std::max(largest, std::abs(one[k]->values[i] - other[k]->values[i]));
  }
  return largest;
}

class Judgement {
 public:
  Judgement(const GenericCall& call, HostTensors point, std::vector<Transform> inner,
            double step = kStep)
      : call_(call),
        step_(step),
        point_(std::move(point)),
        inner_(std::move(inner)),
        differences_(call, point_, inner_, step) {}

  // Whether it was shown to be right.
  bool judge(Transform mode) const {
    if (!differences_.centre().hasReturned()) {
      call_.skip(differences_.centre());
      return false;
    }
    const auto isEmpty = [](const SharedTensor& result) { return result->values.empty(); };
    if (std::ranges::all_of(differences_.centre().results, isEmpty))
      return skip("PyTorch defines no such derivative");
    if (!differences_.isFinite()) return skip("it has no finite differences here");
    Attempt attempt = attemptIn(mode);
    if (attempt.is == Attempt::Is::right) {
      call_.counts().count(attempt.comparison, call_.backend().name);
      return true;
    }
    if (attempt.is == Attempt::Is::undefined) return skip("PyTorch defines no such derivative");
    // The differences are the plain call's. The other oracles hold the written one against that.
    const Observation written = call_.observe(CallStyle::asWritten, point_);
    if (!written.hasReturned()) return skip(kLayoutRefused);
    if (!std::isfinite(largestIn(written.results)))
      return skip("it has no finite differences here");
    if (!differences_.isSmooth()) {
      return step_ == kStep ? Judgement(call_, point_, inner_, kLongStep).judge(mode)
                            : skip("it is not differentiable here");
    }
    if (mode == Transform::forward) {
      // Many forward formulas are made of the backward ones, and one fault is one report.
      Attempt reverse = attemptIn(Transform::reverse);
      attempt.lacksGradient = reverse.lacksGradient;
      if (reverse.is == Attempt::Is::wrong) {
        mode = Transform::reverse;
        attempt = std::move(reverse);
      }
    }
    if (attempt.lacksGradient && inner_.empty()) return skip("PyTorch defines no such derivative");
    if (attempt.is == Attempt::Is::wrong && mode == Transform::reverse && inner_.empty() &&
        call_.isCovered())
      return skip("the reference judges this gradient");
    if (attempt.worst && isWithinRounding(mode, attempt))
      return skip("its derivative is ill-conditioned here");
    return report(mode, std::move(attempt));
  }

 private:
  bool skip(std::string_view reason) const {
    call_.skip(reason);
    return false;
  }

  // A formula may square the call's condition number. The probes are held against each other and
  // not against the point itself, where a wrong formula may meet a tie that they break.
  bool isWithinRounding(Transform mode, const Attempt& attempt) const {
    std::vector<Transform> transforms = inner_;
    transforms.push_back(mode);
    const auto probe = [&](std::size_t number) {
      return call_.observe(CallStyle::plain, jittered(call_, point_, number), transforms).results;
    };
    std::vector<HostTensors> probes;
    Values gaps;
    for (std::size_t number = 0; number < kRoundingProbes; ++number) {
      HostTensors results = probe(number);
      for (const HostTensors& other : probes) gaps.push_back(largestDifference(results, other));
      probes.push_back(std::move(results));
    }
    const auto [least, most] = std::ranges::minmax(gaps);
    // Probes that fall into two camps show a branch in the formula, and not its rounding.
    return std::isfinite(most) && least * kCampRatio >= most &&
           attempt.comparison.distance * differences_.tolerance() <= kRoundingMargin * most;
  }

  bool report(Transform mode, Attempt attempt) const {
    const bool mayBeSingular = call_.op().constraints.has(Trait::singular);
    HostTensors point = moved(call_, point_, kNearby, {kNearbyDepth});
    // The singularity may lie in an operand that does not vary.
    if (mayBeSingular) std::ranges::transform(point, point.begin(), scaledALittle);
    const Judgement nearby(call_, std::move(point), inner_);
    const bool isRightNearby =
        nearby.differences_.isFinite() && nearby.attemptIn(mode).is == Attempt::Is::right;
    // PyTorch's manual warns of repeated singular values and the like.
    if (isRightNearby && mayBeSingular) return skip("its formula is singular here");
    const FindingKind kind =
        mode == Transform::forward ? FindingKind::tangent : FindingKind::gradient;
    Finding finding = call_.blank(attempt.worst ? kind : FindingKind::error, Against::differences,
                                  attempt.result);
    finding.detail = inner_.empty() ? "" : kSecondDetail;
    finding.isRightNearby = isRightNearby;
    finding.worst = std::move(attempt.worst);
    if (!finding.worst)
      finding.message = "the derivative of a valid call fails: " + attempt.derived.message;
    if (!call_.hasFinding()) call_.report(std::move(finding));
    return false;
  }

  void hold(const HostTensor& actual, const Values& slope, double tolerance,
            Attempt& attempt) const {
    ExpectedTensor expected;
    expected.reset(std::ssize(slope));
    expected.value = slope;
    std::ranges::fill(expected.error, tolerance);
    const Precision precision(DType::f64, false, false);
    const Comparison comparison = compare(expected, actual.values, precision);
    attempt.comparison.distance = std::max(attempt.comparison.distance, comparison.distance);
    if (!comparison.differs()) return;
    attempt.is = Attempt::Is::wrong;
    attempt.worst = worstOf(expected, actual, comparison, precision, call_.backend().name);
  }

  Attempt attemptIn(Transform mode) const {
    std::vector<Transform> transforms = inner_;
    transforms.push_back(mode);
    Attempt attempt{Attempt::Is::right,
                    call_.observe(CallStyle::asWritten, point_, std::move(transforms))};
    const Observation& derived = attempt.derived;
    if (!derived.hasReturned()) {
      const bool isLimit = derived.status == Observation::Status::unsupported ||
                           derived.status == Observation::Status::tooLarge;
      attempt.is = isLimit ? Attempt::Is::undefined : Attempt::Is::refused;
      return attempt;
    }
    if (mode == Transform::forward && inner_.empty()) zeroMissingTangents(attempt.derived.results);
    if (inner_.empty() &&
        std::ranges::count(derived.results, nullptr) == std::ssize(derived.results)) {
      attempt.is = Attempt::Is::undefined;
      attempt.lacksGradient = true;
    } else {
      mode == Transform::forward ? holdTangents(attempt) : holdGradients(attempt);
    }
    return attempt;
  }

  // As torch.func does. That is a claim only for a result that reverse mode differentiates.
  void zeroMissingTangents(HostTensors& tangents) const {
    if (std::ranges::count(tangents, nullptr) == 0) return;
    const std::vector<bool> hasGradient =
        call_.observe(CallStyle::asWritten, point_, {Transform::reverse}).isDifferentiable;
    for (std::size_t k = 0; k < std::min(tangents.size(), hasGradient.size()); ++k) {
      const HostTensor& result = *differences_.centre().results.at(k);
      if (!tangents[k] && hasGradient[k])
        tangents[k] =
            std::make_shared<HostTensor>(HostTensor{result.type, Values(result.values.size())});
    }
  }

  void holdTangents(Attempt& attempt) const {
    const HostTensors& tangents = attempt.derived.results;
    for (std::size_t k = 0; k < tangents.size() && !attempt.worst; ++k) {
      const HostTensor& result = *differences_.centre().results.at(k);
      if (result.values.empty() || (!tangents[k] && inner_.empty())) continue;
      attempt.result = static_cast<int>(k);
      const bool isShaped = tangents[k] && tangents[k]->type.shape == result.type.shape;
      const HostTensor filler{result.type, Values(result.values.size(), tangents[k] ? NAN : 0)};
      hold(isShaped ? *tangents[k] : filler, differences_.slopes()[k], differences_.tolerance(),
           attempt);
    }
  }

  // <J'v, u> must be <v, Ju>, for which one step is enough.
  void holdGradients(Attempt& attempt) const {
    const Observation& derived = attempt.derived;
    double actual = 0;
    for (std::size_t k = 0; k < derived.results.size(); ++k) {
      attempt.lacksGradient = attempt.lacksGradient || !derived.results[k];
      if (derived.results[k])
        actual += dotWithDirection(derived.results[k]->values, saltOf(inner_.size(), k));
    }
    double expected = 0;
    double terms = 1;
    for (std::size_t k = 0; k < differences_.slopes().size(); ++k) {
      const bool hasDerivative = k < derived.isDifferentiable.size() && derived.isDifferentiable[k];
      if (!hasDerivative && inner_.empty()) continue;
      expected += dotWithDirection(differences_.slopes()[k], saltOf(inner_.size(), k));
      terms += static_cast<double>(differences_.slopes()[k].size());
    }
    hold({{DType::f64, {}}, {actual}}, {expected}, differences_.tolerance() * std::sqrt(terms),
         attempt);
  }

  const GenericCall& call_;
  double step_;
  HostTensors point_;
  std::vector<Transform> inner_;
  Differences differences_;
};

bool suitsDifferences(const SharedTensor& tensor) {
  return !isFloat(tensor->type.dtype) || std::ranges::all_of(tensor->values, [](double value) {
    return value == 0 ||
           (std::abs(value) >= kSmallestOperand && std::abs(value) <= kLargestOperand);
  });
}

// Its formula holds only along directions that keep the operand triangular or symmetric.
bool leavesItsDomain(const GenericCall& call) {
  constexpr std::array kStructures{Wrapper::hermitian, Wrapper::positiveDefinite, Wrapper::tril,
                                   Wrapper::triu};
  return std::ranges::any_of(call.calls().varied, [&](std::size_t k) {
    const Binding& binding = call.node().bindings.at(k);
    const auto asksForOne = [&](const Constraints::Rule& rule) {
      return rule.name == binding.argument && std::ranges::any_of(kStructures, [&](Wrapper each) {
               return rule.text.starts_with(nameOf(each));
             });
    };
    return !binding.isImaginary &&
           std::ranges::find_first_of(binding.wrappers, kStructures) == binding.wrappers.end() &&
           std::ranges::any_of(call.op().constraints.arguments, asksForOne);
  });
}

}  // namespace

void DerivativeOracle::judge(const Trial& trial, std::vector<Finding>& findings) {
  const std::optional<GenericCall> call = GenericCall::of(trial, findings);
  if (!call || !call->node().callOptions.checksDerivative()) return;
  if (!call->backend().exposesIntermediates) return call->skip(kNotSupported);
  if (!isDifferentiable(call->op(), *call->graph()[call->id()].overload))
    return call->skip("its derivative is a convention");
  if (leavesItsDomain(*call))
    return call->skip("its operand needs a wrapper such as tril or hermitian");
  if (!std::ranges::all_of(call->operands(), suitsDifferences))
    return call->skip("it has no finite differences here");
  const std::vector<Transform> modes = modesOf(call->node().callOptions.check);
  if (Judgement(*call, call->operands(), {}).judge(modes[0]) && modes.size() == 2)
    Judgement(*call, call->operands(), {modes[0]}).judge(modes[1]);
}

}  // namespace opdrift
