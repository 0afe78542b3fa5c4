// A finding's folder.
#pragma once

#include <filesystem>

#include "fuzz/owned_files.h"
#include "fuzz/report/case.h"

namespace opdrift {

// A name that is not taken yet, and is safe whatever a known issue is called.
std::string freeFolderName(const Finding& finding, const std::filesystem::path& parent);

std::string pythonScript(const Case& record);

OwnedFiles filesOf(const std::filesystem::path& folder);

// Writes `parent/record.name`, and keeps any edits. A new folder appears whole or not at all.
void writeCase(const Case& record, const std::filesystem::path& parent);
Case readCase(const std::filesystem::path& folder);

}  // namespace opdrift
