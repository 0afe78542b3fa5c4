// Turns a report into an entry for a file of known issues.
#pragma once

#include "fuzz/report/bug_report.h"

namespace opdrift {

// The report, and one for each of its variants that failed in the same way in another operator or
// on another backend.
std::vector<BugReport> sightingsOf(const BugReport& record);

// As narrow as what was learnt of the fault allows. Throws BadInput if no entry can name it.
nlohmann::ordered_json entryFor(const BugReport& record);

// The file's text with one more entry. All else stays as it was written, comments too.
std::string withEntry(std::string_view text, const nlohmann::ordered_json& entry);

// A user's entries, for matching stored findings of any backend and release.
KnownIssues acceptedIssues(std::vector<KnownIssue> issues);

}  // namespace opdrift
