#include "oracles/generic/generic_call.h"

#include "core/ir/edit.h"
#include "oracles/crash.h"
#include "oracles/per_node.h"

namespace opdrift {

std::optional<GenericCall> GenericCall::of(const Trial& trial, std::vector<Finding>& findings) {
  if (!trial.observe || !hasGenericCall(trial.graph.program())) return std::nullopt;
  GenericCalls calls = genericCallsOf(trial.graph);
  HostTensors operands;
  for (const ValueId input : calls.inputs) {
    operands.push_back(trial.run().trace[input].value);
    if (!operands.back() || operands.back()->type != trial.graph[input].type) return std::nullopt;
  }
  return GenericCall(trial, std::move(calls), std::move(operands), findings);
}

bool GenericCall::isRandom() const {
  return std::ranges::any_of(calls_.nodes, [&](ValueId id) {
    return opdrift::isRandom(*graph()[id].op->generic, *graph()[id].overload);
  });
}

bool GenericCall::isCovered() const {
  return op().isCovered() && !hasWrapper(node(), Wrapper::complex) && !isTiled();
}

bool GenericCall::ownsPlainCall() const {
  return backend().exposesIntermediates && backend().hasGpuNumerics() == needsCuda(graph());
}

Observation GenericCall::observe(CallStyle style, HostTensors operands,
                                 std::vector<Transform> transforms, bool zeroesNewMemory) const {
  trial_.statistics.time.enter(Stage::run);
  Observation seen = trial_.observe(
      trial_.run(), {style, std::move(operands), std::move(transforms), zeroesNewMemory});
  trial_.statistics.time.enter(Stage::judge);
  if (!seen.failure || hasFinding()) return seen;
  if (std::optional<Finding> finding =
          judgeFailure(graph(), {backend(), {.failure = seen.failure}}))
    report(std::move(*finding));
  return seen;
}

bool GenericCall::hasFinding() const {
  return std::ranges::count(findings_, id_, &Finding::node) > 0;
}

Finding GenericCall::blank(FindingKind kind, Against against, int result) const {
  return {.kind = kind,
          .op = op().name,
          .backend = backend().name,
          .node = id_,
          .operand = result,
          .against = against};
}

void GenericCall::report(Finding finding) const {
  ++counts().comparisons;
  findings_.push_back(std::move(finding));
}

void GenericCall::skip(std::string_view reason) const { counts().skip(std::string(reason)); }

void GenericCall::skip(const Observation& failed) const {
  if (failed.status == Observation::Status::tooLarge)
    return skip("the call would take too much memory");
  skip(failed.status == Observation::Status::unsupported ? kNotSupported : kArgumentsRefused);
}

double largestIn(const Values& values) {
  double largest = 0;
  for (const double value : values)
    largest = std::max(largest, std::isnan(value) ? HUGE_VAL : std::abs(value));
  return largest;
}

double largestIn(const HostTensors& tensors) {
  double largest = 0;
  for (const SharedTensor& tensor : tensors) {
    if (tensor && isFloat(tensor->type.dtype))
      largest = std::max(largest, largestIn(tensor->values));
  }
  return largest;
}

bool haveSameShapes(const HostTensors& a, const HostTensors& b) {
  return std::ranges::equal(a, b, [](const SharedTensor& x, const SharedTensor& y) {
    return x && y && x->type.shape == y->type.shape;
  });
}

}  // namespace opdrift
