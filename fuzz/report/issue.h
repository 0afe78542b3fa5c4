#pragma once

#include "fuzz/report/bug_report.h"

namespace opdrift {

// Ready to paste into PyTorch's bug template. Its first line is the title.
std::string issueText(const BugReport& record, const std::string& script);

// templates/issue.md, which is compiled in.
std::string_view issueTemplate();

}  // namespace opdrift
