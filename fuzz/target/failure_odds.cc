#include "fuzz/target/failure_odds.h"

#include <algorithm>

#include "core/ir/print.h"

namespace opdrift {
namespace {

bool endsRun(const KnownIssue& issue) {
  return std::ranges::any_of(issue.kinds, [](FindingKind kind) {
    return kind == FindingKind::error || kind == FindingKind::crash;
  });
}

}  // namespace

std::vector<FailureOdds::Call> FailureOdds::callsIn(const Graph& graph) const {
  std::vector<Call> calls;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == nullptr || graph[id].isGeneric()) continue;
    const std::string op(graph[id].op->name);
    const DType dtype = graph[id].boundOp->dtype;
    Call call{id, strCat(op, ' ', info(dtype).name)};
    call.traits = {
        op, call.withDType, strCat(op, isFloat(dtype) ? " of floats" : " of integers"),
        strCat(op, " of rank ", std::min(graph[graph.operandIds(id)[0]].type.rank(), 3))};
    for (const auto& [name, value] : graph.program()[id].node()->attributes) {
      if (std::holds_alternative<std::string>(value) || std::holds_alternative<bool>(value))
        call.traits.push_back(strCat(op, ' ', name, '=', print(value)));
    }
    for (const KnownIssue& issue : known_.issuesOf(op)) {
      if (endsRun(issue) && issue.when.mayHold({graph, id})) call.traits.push_back(issue.id);
    }
    calls.push_back(std::move(call));
  }
  return calls;
}

FailureOdds::Tally FailureOdds::tallyOf(const std::string& trait) const {
  const auto found = ofTrait_.find(trait);
  return found != ofTrait_.end() ? found->second : Tally{};
}

bool FailureOdds::isSuspect(const Call& call) const {
  return std::ranges::any_of(call.traits,
                             [&](const auto& trait) { return tallyOf(trait).hasOnlyFailed(); });
}

void FailureOdds::note(const Graph& graph, std::optional<Refusal> refusal) {
  std::vector<Call> calls = callsIn(graph);
  const auto add = [&](Tally& tally, double trials) {
    tally = {tally.failures + (refusal ? 1 : 0), tally.trials + trials};
  };
  add(ofAllPrograms_, 1);
  const auto isNew = [&](const Call& call) { return tallyOf(call.withDType).trials == 0; };
  const auto isSuspected = [&](const Call& call) { return isSuspect(call); };
  const auto untried = static_cast<double>(std::ranges::count_if(calls, isNew));
  if ((!refusal || refusal->reachedCompiler) && std::ranges::none_of(calls, isSuspected))
    add(untried > 0 ? ofNewCalls_ : ofProvenPrograms_, std::max(untried, 1.0));

  // The blame goes to as few calls as explain the refusal.
  const auto narrowTo = [&](auto isCulprit) {
    if (std::ranges::any_of(calls, isCulprit)) std::erase_if(calls, std::not_fn(isCulprit));
  };
  if (refusal) {
    narrowTo([&](const Call& call) { return call.node == refusal->node; });
    narrowTo(isSuspected);
    narrowTo([&](const Call& call) { return !compiled_.contains(call.traits); });
  }
  std::set<std::string> traits;
  for (const Call& call : calls) {
    traits.insert(call.traits.begin(), call.traits.end());
    if (refusal) continue;
    compiled_.insert(call.traits);
    provenOperators_.insert(graph[call.node].op);
  }
  for (const std::string& trait : traits) add(ofTrait_[trait], 1);
}

double FailureOdds::of(const Graph& graph) const {
  double odds = ofProvenPrograms_.share();
  for (const Call& call : callsIn(graph)) {
    if (tallyOf(call.withDType).trials == 0) odds += ofNewCalls_.share();
    if (isSuspect(call)) odds += 1;
  }
  return odds;
}

bool FailureOdds::isOverBudget() const {
  constexpr double kRefusedShare = 0.06;
  // So that a few operators have gone through before any is repeated.
  constexpr double kFreeRefusals = 5;
  return ofAllPrograms_.failures > kFreeRefusals + kRefusedShare * ofAllPrograms_.trials;
}

bool FailureOdds::isProven(const Graph& graph) const {
  const auto hasPassed = [&](const std::string& trait) { return tallyOf(trait).hasPassed(); };
  return std::ranges::all_of(callsIn(graph), [&](const Call& call) {
    return std::ranges::all_of(call.traits, hasPassed);
  });
}

bool FailureOdds::isHopeless(const Graph& graph) const {
  const auto fails = [&](const std::string& trait) { return tallyOf(trait).failsNearlyAlways(); };
  // Or an operator that is refused in most of its forms would not be tested in the others.
  return std::ranges::any_of(callsIn(graph), [&](const Call& call) {
    return !compiled_.contains(call.traits) && std::ranges::any_of(call.traits, fails);
  });
}

}  // namespace opdrift
