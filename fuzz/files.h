#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/ir/limits.h"

namespace opdrift {

// Throws BadInput for a file that cannot be read, or as soon as it proves longer than `limit`.
std::string readFile(const std::filesystem::path& path, std::int64_t limit = limits::kFileBytes);

// Writes the whole file or leaves the old one, even if the disk fills or the process is killed.
// Throws BadInput on failure.
void writeFile(const std::filesystem::path& path, std::string_view content);

inline constexpr std::string_view kDraftSuffix = ".draft";

// Sorted, and without hidden ones such as drafts. Nothing for a folder that is missing.
std::vector<std::filesystem::path> entriesOf(const std::filesystem::path& folder);

// The fuzz_ops beside this program.
std::filesystem::path fuzzTarget();

// Whether all of it was written. Safe in a signal handler.
bool writeAll(int descriptor, std::string_view bytes);

}  // namespace opdrift
