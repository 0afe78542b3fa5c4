// What fuzz_ops does differently in a campaign: it hands findings over and goes on.
#pragma once

#include "fuzz/campaign/in_flight_program.h"
#include "fuzz/campaign/skip_list.h"

namespace opdrift {

class CampaignWorker {
 public:
  CampaignWorker(CampaignFolder folder, int number);

  InFlightProgram& inFlight() { return inFlight_; }
  const SkipList& skipList() const { return skipList_; }
  void refreshSkipList() { skipList_ = SkipList::load(folder_); }

  // Throws BadInput if it cannot be saved.
  // `training` is the program of which the graph is a later step, if it is one.
  void offer(const Finding& finding, const Graph& graph, std::string_view training);

 private:
  CampaignFolder folder_;
  InFlightProgram inFlight_;
  SkipList skipList_;
  // For each key, how often the supervisor had answered it when we last offered it.
  std::map<std::string, int> offered_;
};

}  // namespace opdrift
