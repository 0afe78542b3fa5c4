#include "oracles/crash.h"

namespace opdrift {

std::string_view operatorAt(const Graph& graph, ValueId node, Phase phase) {
  if (phase == Phase::transfer) return "copy";
  // Memory that a kernel has corrupted may bring the process down at any later time.
  if (phase == Phase::idle || node < 0 || node >= graph.size() || graph[node].op == nullptr)
    return "unknown";
  return graph[node].op->name;
}

std::string backendsWordsIn(std::string_view message) {
  const std::string_view line = message.substr(0, message.find('\n'));
  const std::size_t colon = line.find(": ");
  return std::string(colon == std::string_view::npos ? line : line.substr(colon));
}

std::string_view detailAt(const Graph& graph, ValueId node, Phase phase) {
  if (node < 0 || node >= graph.size() || !graph[node].isInvalid) return {};
  if (graph.callOptionsOf(node).isInvalidForward()) return kInvalidDetail;
  return phase == Phase::backward ? kInvalidBackwardDetail : "";
}

std::string_view placeOf(Phase phase) {
  constexpr std::array<std::string_view, 5> kPlaces{
      "the process, outside any kernel,", "a copy of a tensor", "the forward pass",
      "the backward pass", "some kernel of the program"};
  return kPlaces[static_cast<std::size_t>(phase)];
}

Finding stoppedAt(FindingKind kind, const Graph& graph, std::string_view backend, ValueId node,
                  Phase phase, std::string_view what) {
  return {.kind = kind,
          .op = std::string(operatorAt(graph, node, phase)),
          .backend = std::string(backend),
          .detail = std::string(detailAt(graph, node, phase)),
          .node = node,
          .part = phase == Phase::backward ? TensorRole::operandGradient : TensorRole::result,
          .message = strCat(placeOf(phase), ' ', what)};
}

Finding endedAt(const Graph& graph, std::string_view backend, ValueId node, Phase phase,
                Ending ending) {
  const bool hasStatus = ending.cause == Ending::Cause::exit && ending.number >= 0;
  Finding finding = stoppedAt(
      ending.cause == Ending::Cause::hang ? FindingKind::hang : FindingKind::crash, graph, backend,
      node, phase,
      hasStatus ? strCat("exited with status ", ending.number) : join(ending.words(), ""));
  finding.ending = ending;
  return finding;
}

static Finding judgeWorkersFailure(const Graph& graph, const Run& run, const Failure& failure) {
  using Cause = Failure::Cause;
  FindingKind kind = FindingKind::error;
  if (failure.cause == Cause::died) kind = FindingKind::crash;
  if (failure.cause == Cause::hung) kind = FindingKind::hang;
  if (failure.cause == Cause::leaked) kind = FindingKind::leak;
  Finding finding = stoppedAt(kind, graph, run.name(), failure.node, failure.phase, "");
  finding.detail = failure.stage;
  finding.message = failure.message;
  if (failure.signal != 0) finding.ending = {Ending::Cause::signal, failure.signal};
  return finding;
}

std::optional<Finding> judgeFailure(const Graph& graph, const Run& run) {
  const std::optional<Failure>& failure = run.trace.failure;
  if (!failure || failure->cause == Failure::Cause::unsupported) return std::nullopt;
  if (!run.backend.isLinked && failure->cause != Failure::Cause::overwrote)
    return judgeWorkersFailure(graph, run, *failure);
  if (failure->cause == Failure::Cause::overran)
    return endedAt(graph, run.name(), failure->node, failure->phase, {Ending::Cause::overrun});
  if (failure->cause == Failure::Cause::overwrote) {
    Finding finding =
        stoppedAt(FindingKind::crash, graph, run.name(), failure->node, failure->phase,
                  strCat("changed its ", graph.operandName(failure->node, failure->operand)));
    finding.detail = kOverwriteDetail;
    finding.operand = failure->operand;
    return finding;
  }
  if (const bool strayed = failure->cause == Failure::Cause::strayed;
      strayed || failure->cause == Failure::Cause::asserted) {
    Finding finding =
        stoppedAt(FindingKind::crash, graph, run.name(), failure->node, failure->phase,
                  strCat(strayed ? "made a stray access: " : "stopped: ", failure->message));
    finding.emulation = {.wasContained = true, .isStrayAccess = strayed};
    return finding;
  }
  const bool lost = failure->cause == Failure::Cause::deviceLost;
  return stoppedAt(
      lost ? FindingKind::crash : FindingKind::error, graph, run.name(), failure->node,
      failure->phase,
      strCat(lost ? "left the device unusable: " : "refused a valid program: ", failure->message));
}

void CrashOracle::judge(const Trial& trial, std::vector<Finding>& findings) {
  if (std::optional<Finding> failure = judgeFailure(trial.graph, trial.run()))
    findings.push_back(std::move(*failure));
}

}  // namespace opdrift
