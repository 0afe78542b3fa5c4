// The findings of an earlier campaign, which are not new in this one.
#pragma once

#include "fuzz/report/report_store.h"
#include "fuzz/triage/triager.h"

namespace opdrift {

// The reports of a campaign's folder, which is only read. Throws BadInput if it is none.
ReportStore reportsOf(const std::string& campaign);

// The report as this campaign should list it. Nothing if it is fixed, so that it would be new if it
// came back, or if it is a known issue here too.
std::optional<BugReport> carriedOver(BugReport record, Triager& triager);

}  // namespace opdrift
