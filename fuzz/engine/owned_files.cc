#include "fuzz/engine/owned_files.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/hash.h"
#include "fuzz/engine/json_file.h"
#include "fuzz/engine/log.h"

namespace opdrift {

namespace fs = std::filesystem;

static fs::path marked(const fs::path& name, std::string_view mark) {
  return name.parent_path() / strCat(name.stem().string(), '.', mark, name.extension().string());
}

OwnedFiles::OwnedFiles(fs::path folder, fs::path manifest)
    : folder_(std::move(folder)), manifest_(std::move(manifest)) {
  if (fs::exists(manifest_))
    hashes_ =
        readJson(manifest_, [](const nlohmann::json& all) { return all.get<decltype(hashes_)>(); });
}

bool OwnedFiles::isEdited(const fs::path& name) const {
  if (!fs::exists(fs::symlink_status(folder_ / name))) return false;
  const auto ours = hashes_.find(name);
  return ours == hashes_.end() || !fs::is_regular_file(fs::symlink_status(folder_ / name)) ||
         std::ranges::count(ours->second, hashOf(readFile(folder_ / name, INT64_MAX))) == 0;
}

bool OwnedFiles::isUntouched() const {
  return std::ranges::none_of(fs::recursive_directory_iterator(folder_), [&](const auto& entry) {
    return !entry.is_directory() && entry.path() != manifest_ &&
           isEdited(entry.path().lexically_relative(folder_));
  });
}

void OwnedFiles::write(const fs::path& name, std::string_view content) {
  std::vector<std::uint64_t>& hashes = hashes_[name];
  hashes = {hashes.empty() ? hashOf(content) : hashes.back(), hashOf(content)};
  writeFile(manifest_, nlohmann::json(hashes_).dump());
  writeFile(folder_ / name, content);
}

void OwnedFiles::offer(const fs::path& name, std::string_view content) {
  const fs::path path = folder_ / name;
  if (!isEdited(name) ||
      (fs::is_regular_file(fs::symlink_status(path)) && readFile(path, INT64_MAX) == content))
    return write(name, content);
  // The user edited this very text, so there is nothing new to offer.
  if (hashes_.contains(name) && hashes_[name].back() == hashOf(content)) return;
  const fs::path beside = marked(name, "new");
  if (!fs::exists(folder_ / beside)) {
    logInfo(strCat(printable(path.string()), " may hold your edits, so its new text is in ",
                   printable(beside.string())));
  }
  offer(beside, content);
}

void OwnedFiles::replace(const fs::path& name, std::string_view content) {
  if (isEdited(name)) {
    fs::path aside = marked(name, "kept");
    for (int number = 2; fs::exists(fs::symlink_status(folder_ / aside)); ++number)
      aside = marked(name, strCat("kept-", number));
    fs::rename(folder_ / name, folder_ / aside);
    logInfo(strCat(printable((folder_ / name).string()), " may hold your edits, so it is kept as ",
                   printable(aside.string())));
  }
  write(name, content);
}

}  // namespace opdrift
