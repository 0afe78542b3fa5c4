#pragma once

#include <filesystem>

#include "fuzz/engine/options.h"
#include "fuzz/report/bug_report.h"

namespace opdrift {

// Runs a case's script with this Python, in a scratch folder. An ONNX model that it exports goes
// to the case's `folder`, if one is given.
ScriptTrial runScript(BugReport record, const std::string& python,
                      const std::filesystem::path& folder = {});

// The same, with the Python that suits the case. It stays untried if the case is from a backend
// that these options lack. The script depends on the outcome, so the caller writes the case again.
ScriptTrial tryScript(const BugReport& record, const std::filesystem::path& folder,
                      const Options& options);

}  // namespace opdrift
