// A program that a worker wants looked into. It stays in the inbox until it has a report.
#pragma once

#include "fuzz/campaign/folder.h"
#include "oracles/finding.h"

namespace opdrift {

struct PendingFinding {
  std::string program;
  // Absent if the worker was killed, which need not have been the program's doing, and if it came
  // in a later step of training.
  std::optional<Finding> finding;
};

// Those in the inbox that may be of a new finding.
Index countUnreduced(const CampaignFolder& folder);

void savePendingFinding(const CampaignFolder& folder, const PendingFinding& pending);
PendingFinding loadPendingFinding(const fs::path& path);

}  // namespace opdrift
