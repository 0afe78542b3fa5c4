// What a campaign says of itself as a whole.
#pragma once

#include "fuzz/campaign/folder.h"
#include "fuzz/engine/unchecked.h"
#include "fuzz/report/bug_report.h"
#include "oracles/statistics.h"

namespace opdrift {

struct Summary {
  const std::vector<BugReport>& reports;
  Statistics statistics;
  Gaps gaps;  // Of the last run.
  std::string description;
  bool isEmulated = false;
  std::vector<std::string> neverRun;  // Operators that were selected, and that no program called.

  int status() const;
};

// Writes summary.json and report.html.
void writeSummary(const CampaignFolder& folder, const Summary& whole);

// A failure for each new finding, an error for each gap, a skipped test for each known issue, and
// a test for each other operator that ran.
void writeJunit(const fs::path& path, const Summary& summary);

}  // namespace opdrift
