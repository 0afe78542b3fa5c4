#include "oracles/generic/consistency.h"

#include "oracles/generic/conditioning.h"
#include "oracles/per_node.h"

namespace opdrift {
namespace {

std::string typesOf(const HostTensors& results) {
  std::vector<std::string> types;
  for (const SharedTensor& result : results) types.push_back(toString(result->type));
  return types.empty() ? "nothing" : join(types, ", ");
}

bool haveSameTypes(const HostTensors& a, const HostTensors& b) {
  return std::ranges::equal(
      a, b, [](const SharedTensor& x, const SharedTensor& y) { return x->type == y->type; });
}

class Judgement {
 public:
  Judgement(const GenericCall& call, const Observation& plain, bool strict)
      : call_(call),
        options_(call.node().callOptions),
        traits_(call.op().constraints),
        plain_(plain),
        conditioning_(call, plain, strict) {}

  void judge() {
    const BackendInfo& backend = call_.backend();
    const bool isEagerCpu = backend.exposesIntermediates && !backend.hasGpuNumerics();
    if (isEagerCpu && call_.calls().isSequence())
      return call_.skip("a sequence needs a compiler or another device");
    if (!backend.exposesIntermediates && options_.check != CrossCheck::none)
      return call_.skip(kNotSupported);
    const bool isUndefined = traits_.has(Trait::unwritten);
    // The plain call's faults are for the backend to report whose kernel it ran. A program that
    // asks for a check must not pass on other comparisons.
    if (call_.ownsPlainCall() && options_.check == CrossCheck::none && !isUndefined &&
        !call_.isRandom() && !(meetsDefinition() && agreesWithFloat64()))
      return;
    if (options_.check == CrossCheck::meta) return judgeMeta();
    const bool isBatched = options_.check == CrossCheck::vmap;
    const Observation written = call_.observe(
        options_.check == CrossCheck::decomposition ? CallStyle::decomposed : CallStyle::asWritten,
        call_.operands(), isBatched ? std::vector{Transform::vmap} : std::vector<Transform>{});
    if (call_.hasFinding()) return;
    if (options_.check == CrossCheck::decomposition && call_.backend().isLinked)
      return call_.skip("a decomposition needs --backends=torch");
    if (!written.hasReturned()) return judgeRefusal(written);
    if (!haveSameTypes(written.results, plain_.results)) return judgeOtherTypes(written);
    if (isUndefined) return countAgreement();
    if (call_.isRandom() || traits_.has(Trait::strided)) return judgeRepetition(written);
    agrees(written.results, plain_.results, Against::plain);
  }

 private:
  void countAgreement() const { call_.counts().count({}, call_.backend().name); }

  void report(Against against, std::size_t result, std::optional<WorstElement> worst,
              std::string message = {}, FindingKind kind = FindingKind::output) const {
    Finding finding = call_.blank(kind, against, static_cast<int>(result));
    if (against == Against::plain && !options_.checksDerivative() &&
        options_.check != CrossCheck::none)
      finding.detail = kCrossCheckNames[static_cast<std::size_t>(options_.check)];
    finding.worst = std::move(worst);
    finding.message = std::move(message);
    call_.report(std::move(finding));
  }

  bool agrees(const HostTensors& actual, const HostTensors& expected, Against against) {
    for (std::size_t k = 0; k < actual.size(); ++k) {
      if (std::optional<WorstElement> worst =
              conditioning_.judge(k, *actual[k], *expected[k], against)) {
        report(against, k, std::move(worst));
        return false;
      }
    }
    return true;
  }

  bool meetsDefinition() {
    const HostTensors& pairs = plain_.identities;
    for (std::size_t k = 0; k < pairs.size(); k += 2) {
      // The operands were broadcast.
      if (pairs[k]->type != pairs[k + 1]->type) continue;
      if (std::optional<WorstElement> worst =
              conditioning_.judgeIdentity(*pairs[k], *pairs[k + 1])) {
        report(Against::definition, k / 2, std::move(worst));
        return false;
      }
    }
    return true;
  }

  bool agreesWithFloat64() {
    const auto isNarrow = [](const SharedTensor& each) {
      return isFloat(each->type.dtype) && each->type.dtype != DType::f64;
    };
    if (call_.isCovered() || traits_.has(Trait::dependsOnDType) ||
        std::ranges::none_of(call_.operands(), isNarrow))
      return true;
    if (const Observation* wide = conditioning_.wide())
      return agrees(plain_.results, wide->results, Against::float64);
    call_.skip("no such results in float64");
    return true;
  }

  // Whether the call differs from the plain one in nothing but its operands' strides.
  bool isOnlyRestrided() const {
    const auto changesStorage = [](const Binding& binding) {
      return !binding.wrappers.empty() && binding.wrappers.back() >= Wrapper::conj;
    };
    return options_.via == CallVariant::plain && options_.check == CrossCheck::none &&
           call_.ownsPlainCall() && std::ranges::none_of(call_.node().bindings, changesStorage) &&
           std::ranges::none_of(call_.graph()[call_.id()].overload->arguments,
                                &ArgumentSchema::isWritten);
  }

  // Sparse storage, a write to overlapping elements, a batch or a device may be refused on purpose.
  void judgeRefusal(const Observation& written) const {
    using Status = Observation::Status;
    if (written.status == Status::unsupported || written.status == Status::tooLarge)
      return call_.skip(written);
    const bool isCompiled = !call_.backend().exposesIntermediates;
    const bool takesAnyStrides = !traits_.has(Trait::strided) && !traits_.has(Trait::contiguous);
    if (written.status == Status::refused && !isCompiled && !(takesAnyStrides && isOnlyRestrided()))
      return call_.skip(kLayoutRefused);
    report(Against::plain, 0, {},
           strCat(isCompiled ? "a call that eager mode accepts fails: "
                             : "a call that is valid on plain tensors fails: ",
                  written.message),
           FindingKind::error);
  }

  void judgeOtherTypes(const Observation& written) {
    // An in-place call keeps its operand's dtype, and some shapes follow from values or strides.
    const bool isPlainInPlace =
        options_.via == CallVariant::inPlace && call_.backend().exposesIntermediates;
    if (isPlainInPlace || traits_.has(Trait::strided) || call_.isRandom() ||
        conditioning_.hasWildOperands())
      return call_.skip("the results may rightly have other types");
    report(Against::plain, 0, {},
           strCat("it is ", typesOf(written.results), ", and the plain call gives ",
                  typesOf(plain_.results)));
  }

  // With no other call to agree with, it must at least not depend on what new memory holds.
  void judgeRepetition(const Observation& written) {
    if (options_.check != CrossCheck::none || !call_.backend().isLinked ||
        call_.backend().hasGpuNumerics())
      return countAgreement();
    const Observation again = call_.observe(CallStyle::asWritten, call_.operands(), {}, true);
    if (!again.hasReturned() || !haveSameTypes(again.results, written.results))
      return call_.skip(again);
    agrees(written.results, again.results, Against::plain);
  }

  void judgeMeta() const {
    const Observation meta = call_.observe(CallStyle::meta, call_.operands());
    if (!meta.hasReturned()) return call_.skip("no meta kernel takes the call");
    if (haveSameTypes(meta.results, plain_.results)) return countAgreement();
    report(Against::plain, 0, {},
           strCat("on the meta device it is ", typesOf(meta.results), ", and the kernel gives ",
                  typesOf(plain_.results)));
  }

  const GenericCall& call_;
  const CallOptions& options_;
  const Constraints& traits_;
  const Observation& plain_;
  Conditioning conditioning_;
};

}  // namespace

void ConsistencyOracle::judge(const Trial& trial, std::vector<Finding>& findings) {
  const std::optional<GenericCall> call = GenericCall::of(trial, findings);
  if (!call || call->node().callOptions.checksDerivative()) return;
  // A compiler answers only for what it changes, and whether a reshape is a view depends on
  // strides.
  const bool isAgainstEager = !call->backend().exposesIntermediates || call->calls().isSequence();
  const Observation plain = call->observe(isAgainstEager ? CallStyle::eager : CallStyle::plain,
                                          call->operands(), {}, true);
  if (call->hasFinding()) return;
  if (!plain.hasReturned()) return call->skip(plain);
  Judgement(*call, plain, strict_).judge();
}

}  // namespace opdrift
