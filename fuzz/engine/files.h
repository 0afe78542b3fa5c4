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
// It follows a link. Throws BadInput on failure.
void writeFile(const std::filesystem::path& given, std::string_view content);

inline constexpr std::string_view kDraftSuffix = ".opdrift-draft";

// A pipe or a device, which is written to and never replaced.
bool isStream(const std::filesystem::path& path);

// Sorted, and without hidden ones such as drafts. Nothing for a folder that is missing.
std::vector<std::filesystem::path> entriesOf(const std::filesystem::path& folder);

// Sorted, at any depth, and without hidden ones.
std::vector<std::filesystem::path> filesUnder(const std::filesystem::path& folder);

// A new temporary folder, which goes with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// The fuzz_ops beside this program.
std::filesystem::path fuzzTarget();

// Whether all of it was written. Safe in a signal handler.
bool writeAll(int descriptor, std::string_view bytes);

}  // namespace opdrift
