#include "fuzz/target/worker.h"

#include "core/ir/print.h"

namespace opdrift {

Worker::Worker(CampaignFolder folder, int number)
    : folder_(std::move(folder)), slot_(folder_.slot(number)), steering_(Steering::load(folder_)) {}

void Worker::offer(const Finding& finding, const Graph& graph, std::string_view training) {
  const int answers = steering_.timesAnswered(finding);
  int& last = offered_.try_emplace(keyOf(finding), -1).first->second;
  // The last one offered may yet turn out to explain this one.
  if (last == answers || (steering_.explains(finding, graph) && !finding.isFatal())) return;
  saveSighting(folder_, training.empty() ? Sighting{print(graph.program()), finding}
                                         : Sighting{std::string(training)});
  last = answers;
}

}  // namespace opdrift
