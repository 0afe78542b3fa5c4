// A finding's folder.
#pragma once

#include <filesystem>

#include "fuzz/engine/owned_files.h"
#include "fuzz/report/bug_report.h"

namespace opdrift {

// A name that is not taken yet, and is safe whatever a known issue is called.
std::string freeFolderName(const Finding& finding, const std::filesystem::path& parent);

std::string pythonScript(const BugReport& record);

OwnedFiles filesOf(const std::filesystem::path& folder);

// Writes `parent/record.name`, and keeps any edits. A new folder appears whole or not at all.
void writeReportFolder(const BugReport& record, const std::filesystem::path& parent);
BugReport readReport(const std::filesystem::path& folder);

}  // namespace opdrift
