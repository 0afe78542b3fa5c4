#include "fuzz/target/failure_odds.h"

#include <algorithm>

namespace opdrift {

std::vector<std::string> FailureOdds::unprovenIn(const Graph& graph) const {
  std::vector<std::string> pairs;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == nullptr || graph[id].isGeneric()) continue;
    std::string pair = strCat(graph[id].op->name, ' ', info(graph[id].boundOp->dtype).name);
    if (!hasRun_.contains(pair) || !hasRun_.at(pair)) pairs.push_back(std::move(pair));
  }
  return pairs;
}

void FailureOdds::note(const Graph& graph, bool failed) {
  const std::vector<std::string> unproven = unprovenIn(graph);
  const auto isSuspect = [&](const std::string& pair) { return hasRun_.contains(pair); };
  if (std::ranges::none_of(unproven, isSuspect)) {
    Tally& tally = unproven.empty() ? ofProvenPrograms_ : ofNewPairs_;
    tally.failures += failed ? 1 : 0;
    tally.trials += std::max(1.0, static_cast<double>(unproven.size()));
  }
  for (const std::string& pair : unproven) hasRun_[pair] = !failed;
}

double FailureOdds::of(const Graph& graph) const {
  double odds = ofProvenPrograms_.failures / ofProvenPrograms_.trials;
  for (const std::string& pair : unprovenIn(graph))
    odds += hasRun_.contains(pair) ? 1 : ofNewPairs_.failures / ofNewPairs_.trials;
  return odds;
}

}  // namespace opdrift
