#include "fuzz/target/failure_odds.h"

#include <algorithm>
#include <set>

namespace opdrift {
namespace {

std::set<std::string> pairsIn(const Graph& graph) {
  std::set<std::string> pairs;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != nullptr && !graph[id].isGeneric())
      pairs.insert(strCat(graph[id].op->name, ' ', info(graph[id].boundOp->dtype).name));
  }
  return pairs;
}

std::string_view operatorIn(std::string_view pair) { return pair.substr(0, pair.find(' ')); }

}  // namespace

std::vector<FailureOdds::Tally> FailureOdds::talliesOf(const Graph& graph) const {
  std::vector<Tally> tallies;
  for (const std::string& pair : pairsIn(graph))
    tallies.push_back(ofPair_.contains(pair) ? ofPair_.at(pair) : Tally{});
  return tallies;
}

void FailureOdds::note(const Graph& graph, bool failed, bool reachedCompiler) {
  const std::vector<Tally> tallies = talliesOf(graph);
  const auto add = [&](Tally& tally, double trials) {
    tally = {tally.failures + (failed ? 1 : 0), tally.trials + trials};
  };
  const auto untried = static_cast<double>(std::ranges::count(tallies, 0, &Tally::trials));
  if (reachedCompiler && std::ranges::none_of(tallies, &Tally::hasOnlyFailed))
    add(untried > 0 ? ofNewPairs_ : ofProvenPrograms_, std::max(untried, 1.0));
  for (const std::string& pair : pairsIn(graph)) {
    add(ofPair_[pair], 1);
    add(ofOperator_[std::string(operatorIn(pair))], 1);
  }
}

double FailureOdds::of(const Graph& graph) const {
  double odds = ofProvenPrograms_.share();
  for (const Tally each : talliesOf(graph)) {
    if (each.trials == 0) odds += ofNewPairs_.share();
    if (each.hasOnlyFailed()) odds += 1;
  }
  return odds;
}

bool FailureOdds::isHopeless(const Graph& graph) const {
  const auto failsIn = [](const Tallies& tallies, std::string_view key) {
    const auto found = tallies.find(key);
    return found != tallies.end() && found->second.failsNearlyAlways();
  };
  // An operator that a compiler lacks would otherwise have to fail anew in each dtype.
  return std::ranges::any_of(pairsIn(graph), [&](const std::string& pair) {
    const bool hasWorked = ofPair_.contains(pair) && !ofPair_.at(pair).hasOnlyFailed();
    return failsIn(ofPair_, pair) || (!hasWorked && failsIn(ofOperator_, operatorIn(pair)));
  });
}

}  // namespace opdrift
