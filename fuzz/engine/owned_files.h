// Files that we rewrite, in a folder where the user may have edited them.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace opdrift {

class OwnedFiles {
 public:
  // `manifest` keeps the hash of each file as we wrote it.
  OwnedFiles(std::filesystem::path folder, std::filesystem::path manifest);

  // If the user has edited it, theirs stays, and ours goes beside it as NAME.new.EXT.
  void offer(const std::filesystem::path& name, std::string_view content);
  // For a file that programs read by its name. An edited one is kept as NAME.kept.EXT.
  void replace(const std::filesystem::path& name, std::string_view content);

  bool isEdited(const std::filesystem::path& name) const;
  // Whether the folder holds nothing but our files, as we wrote them.
  bool isUntouched() const;

 private:
  void write(const std::filesystem::path& name, std::string_view content);

  std::filesystem::path folder_;
  std::filesystem::path manifest_;
  // The last two, as a kill may come between writing the manifest and the file.
  std::map<std::string, std::vector<std::uint64_t>> hashes_;
};

}  // namespace opdrift
