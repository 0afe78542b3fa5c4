// A case in words, for the issue, the page and the terminal.
#pragma once

#include "fuzz/report/case.h"

namespace opdrift {

// Code in these stands between backticks.
std::string titleOf(const Case& record);
std::vector<std::string> describeTrigger(const Case& record);
// Empty if it showed every time.
std::string describeFlakiness(const Case& record);
std::string labelOf(std::string_view backend, bool isEmulated = false);
std::string deviceOf(const Finding& finding);

}  // namespace opdrift
