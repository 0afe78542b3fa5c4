#include "fuzz/target/campaign_worker.h"

#include "core/ir/print.h"

namespace opdrift {

CampaignWorker::CampaignWorker(CampaignFolder folder, int number)
    : folder_(std::move(folder)),
      inFlight_(folder_.inFlight(number)),
      skipList_(SkipList::load(folder_)) {}

void CampaignWorker::offer(const Finding& finding, const Graph& graph, std::string_view training) {
  const int answers = skipList_.timesAnswered(finding);
  int& last = offered_.try_emplace(keyOf(finding), -1).first->second;
  // The last one offered may yet turn out to explain this one.
  if (last == answers || (skipList_.explains(finding, graph) && !finding.isFatal())) return;
  savePendingFinding(folder_, training.empty() ? PendingFinding{print(graph.program()), finding}
                                               : PendingFinding{std::string(training)});
  last = answers;
}

}  // namespace opdrift
