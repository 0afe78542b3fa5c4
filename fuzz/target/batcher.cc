#include "fuzz/target/batcher.h"

#include <algorithm>
#include <utility>

#include "core/graph/batch.h"
#include "core/ir/print.h"

namespace opdrift {
namespace {

// The chances of failing past which a program is compiled alone, and a batch takes no more.
constexpr double kMostOddsOfMember = 0.2;
constexpr double kMostOddsOfBatch = 0.3;
// What is drawn ahead gains nothing from the refusals that come before it.
constexpr double kMostRefusalsAhead = 2;

bool fits(std::span<const Graph> members, std::size_t maxSize) try {
  return print(batchOf(members).program()).size() <= maxSize;
} catch (const BadInput&) {
  return false;
}

bool comesBeforeCompiling(const Failure& failure) {
  return failure.cause == Failure::Cause::unsupported &&
         (failure.stage == kEagerStage || failure.wasWithheld);
}

std::optional<FailureOdds::Refusal> refusalIn(const Verdict& verdict) {
  const auto finding = std::ranges::find_if(verdict.findings, &Finding::endsRun);
  if (finding != verdict.findings.end()) return {{finding->node}};
  for (const Run& run : verdict.runs) {
    if (const std::optional<Failure>& failure = run.trace.failure)
      return {{failure->node, !comesBeforeCompiling(*failure)}};
  }
  // Of a generic call.
  return verdict.unsupported.empty() ? std::nullopt : std::optional(FailureOdds::Refusal{});
}

}  // namespace

std::optional<std::string> Batcher::next(std::size_t maxSize) {
  while (!waiting_.empty()) {
    Input input = std::move(waiting_.front());
    waiting_.pop_front();
    if (input.text.size() > maxSize || (input.isBatch && *input.isFaultShown)) continue;
    isLastFaultShown_ = std::move(input.isFaultShown);
    return std::move(input.text);
  }
  return std::nullopt;
}

void Batcher::refill(const Draw& drawLone, const Draw& drawMember, const Admit& admit,
                     std::size_t maxSize) {
  harness_.forgetBatches();
  // A fault may need a graph with one output, say, so one program is always compiled alone.
  waiting_.push_back({drawLone()});
  const int size = std::exchange(size_, std::min(2 * size_, harness_.batchSize()));
  double refusalsAhead = 0;
  for (int tries = 2 * (size - 1); tries > 0 && refusalsAhead < kMostRefusalsAhead; --tries) {
    std::string text = drawMember();
    const std::shared_ptr<const Graph> graph = admit(text);
    if (!graph || !isBatchable(*graph) || odds_.of(*graph) > kMostOddsOfMember) {
      if (graph) refusalsAhead += std::min(odds_.of(*graph), 1.0);
      waiting_.push_back({std::move(text)});
      continue;
    }
    const auto found = std::ranges::find_if(filling_, [&](const std::vector<Graph>& members) {
      return members.empty() || mayShareBatch(members.front(), *graph);
    });
    std::vector<Graph>& members = found != filling_.end() ? *found : filling_.emplace_back();
    members.push_back(*graph);
    if (members.size() > 1 && !fits(members, maxSize)) {
      members.pop_back();
      return run(std::exchange(members, {*graph}));
    }
    double odds = 0;
    for (const Graph& member : members) odds += odds_.of(member);
    if (std::ssize(members) >= size || odds > kMostOddsOfBatch)
      return run(std::exchange(members, {}));
  }
}

void Batcher::run(std::span<const Graph> members) {
  if (members.size() == 1) return waiting_.push_back({print(members[0].program())});
  const BatchOutcome outcome = harness_.runBatch(members);
  const bool isUnsupported =
      outcome.failure && outcome.failure->cause == Failure::Cause::unsupported;
  if (outcome.failure && comesBeforeCompiling(*outcome.failure))
    return runWithout(outcome.failure->node, members);
  const bool hasFault =
      outcome.failure ? !isUnsupported : std::ranges::count(outcome.isFaulty, true) > 0;
  const auto isFaultShown = std::make_shared<bool>(false);
  // What has been compiled goes first, and what had a fault before that, in case time runs out.
  for (std::size_t k = 0; k < members.size(); ++k) {
    if (!outcome.failure && !outcome.isFaulty[k])
      waiting_.push_front({print(members[k].program())});
  }
  if (hasFault) waiting_.push_front({print(batchOf(members).program()), isFaultShown, true});
  for (std::size_t k = 0; k < members.size(); ++k) {
    if (outcome.failure || outcome.isFaulty[k])
      waiting_.push_front({print(members[k].program()), isFaultShown});
  }
}

void Batcher::runWithout(ValueId refused, std::span<const Graph> members) {
  if (refused < 0) {
    run(members.first(members.size() / 2));
    return run(members.subspan(members.size() / 2));
  }
  std::vector<Graph> others;
  for (const Graph& member : members) {
    if (refused >= 0 && refused < member.size()) {
      waiting_.push_back({print(member.program())});
    } else {
      others.push_back(member);
    }
    refused -= member.size();
  }
  run(others);
}

void Batcher::note(const Graph& graph, const Verdict& verdict) {
  if (!verdict.skipped.empty()) return;
  if (isLastFaultShown_ && !verdict.findings.empty()) *isLastFaultShown_ = true;
  odds_.note(verdict.step ? *verdict.step : graph, refusalIn(verdict));
}

}  // namespace opdrift
