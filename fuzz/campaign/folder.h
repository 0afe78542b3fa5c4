// Where a campaign keeps what. docs/campaigns.md describes it.
#pragma once

#include <filesystem>

#include "core/base/text.h"

namespace opdrift {

namespace fs = std::filesystem;

inline constexpr int kCampaignFormat = 1;

struct CampaignFolder {
  fs::path root;

  fs::path summary() const { return root / "summary.json"; }
  fs::path page() const { return root / "report.html"; }
  fs::path corpus() const { return root / "corpus"; }
  fs::path findings() const { return root / "findings"; }

  fs::path work() const { return root / "work"; }
  fs::path lock() const { return work() / "lock"; }
  fs::path manifest() const { return work() / "written.json"; }
  fs::path cutOff() const { return work() / "cut-off"; }
  fs::path inbox() const { return work() / "inbox"; }
  fs::path skipList() const { return work() / "steering.json"; }
  fs::path statistics() const { return work() / "statistics"; }
  fs::path slots() const { return work() / "slots"; }
  fs::path inFlight(int worker) const { return slots() / strCat(worker); }
  fs::path log(int worker) const { return work() / strCat("worker-", worker, ".log"); }
};

// Those of the inbox or the statistics that have the names that we give.
std::vector<fs::path> ownEntriesOf(const fs::path& folder);

// Makes the folder ready, and takes it for as long as this process lives. No child inherits the
// lock. Throws BadInput if it is in use, or holds something else.
CampaignFolder claim(const std::string& out);

}  // namespace opdrift
