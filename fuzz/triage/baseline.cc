#include "fuzz/triage/baseline.h"

#include "core/base/error.h"
#include "fuzz/campaign/folder.h"
#include "fuzz/campaign/skip_list.h"

namespace opdrift {

ReportStore reportsOf(const std::string& campaign) {
  const CampaignFolder folder{campaign};
  std::error_code ignored;
  require(fs::is_directory(folder.root, ignored), "there is no folder ", quote(campaign));
  require(fs::exists(folder.summary()), printable(campaign),
          " is not a campaign's folder: it has no summary.json");
  return ReportStore(folder.findings());
}

std::optional<BugReport> carriedOver(BugReport record, Triager& triager) {
  const Triager::Recheck now = triager.recheck(record);
  if (!now.finding && (now.gaps.empty() || record.isKnown())) return std::nullopt;
  if (record.isKnown()) {
    if (!now.finding->known.empty()) return std::nullopt;
    // This run lacks the list that had it.
    record.finding = *now.finding;
    record.key = keyOf(record.finding);
  }
  record.isInBaseline = true;
  return record;
}

}  // namespace opdrift
