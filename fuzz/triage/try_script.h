#pragma once

#include <filesystem>

#include "fuzz/engine/options.h"
#include "fuzz/report/bug_report.h"

namespace opdrift {

// Runs a report's script with this Python, in a scratch folder. An ONNX model that it exports goes
// to the report's `folder`, if one is given.
ScriptTrial runScript(BugReport record, const std::string& python,
                      const std::filesystem::path& folder = {});

// The same, with the Python that suits the report. It stays untried if the report is from a backend
// that these options lack. The script depends on the outcome, so the caller writes the report
// again.
ScriptTrial tryScript(const BugReport& record, const std::filesystem::path& folder,
                      const Options& options);

}  // namespace opdrift
