// A report in words, for the issue, the page and the terminal.
#pragma once

#include "fuzz/report/bug_report.h"

namespace opdrift {

// Code in these stands between backticks.
std::string titleOf(const BugReport& record);
std::vector<std::string> describeTrigger(const BugReport& record);
// Empty if it showed every time.
std::string describeFlakiness(const BugReport& record);

std::string deviceOf(const BugReport& record);

}  // namespace opdrift
