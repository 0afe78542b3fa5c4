#pragma once

#include "core/emit/script.h"
#include "fuzz/report/bug_report.h"

namespace opdrift {

// What a script must check so that it fails with this fault, and passes without it.
Check checkFor(const BugReport& record, const Graph& graph);
GenericCheck genericCheckFor(const BugReport& record, const Graph& graph);

}  // namespace opdrift
