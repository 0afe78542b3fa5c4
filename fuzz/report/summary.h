// What a campaign says of itself as a whole.
#pragma once

#include "fuzz/campaign/folder.h"
#include "fuzz/report/case.h"
#include "oracles/statistics.h"

namespace opdrift {

// Writes summary.json and report.html.
void writeSummary(const CampaignFolder& folder, const std::vector<Case>& cases,
                  const Statistics& statistics, std::string_view description, bool isEmulated);

// A failure for each new finding, a skipped test for each known one, and a test for each other
// operator that ran.
void writeJunit(const fs::path& path, const std::vector<Case>& cases, const Statistics& statistics);

}  // namespace opdrift
