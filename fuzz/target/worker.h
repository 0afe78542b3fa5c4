// What fuzz_ops does differently in a campaign: it hands findings over and goes on.
#pragma once

#include "fuzz/campaign/slot.h"
#include "fuzz/campaign/steering.h"

namespace opdrift {

class Worker {
 public:
  Worker(CampaignFolder folder, int number);

  Slot& slot() { return slot_; }
  const Steering& steering() const { return steering_; }
  void refreshSteering() { steering_ = Steering::load(folder_); }

  // Throws BadInput if it cannot be saved.
  // `training` is the program of which the graph is a later step, if it is one.
  void offer(const Finding& finding, const Graph& graph, std::string_view training);

 private:
  CampaignFolder folder_;
  Slot slot_;
  Steering steering_;
  // For each key, how often the supervisor had answered it when we last offered it.
  std::map<std::string, int> offered_;
};

}  // namespace opdrift
