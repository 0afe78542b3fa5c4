#include "fuzz/campaign/folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <regex>

#include "fuzz/engine/json_file.h"

namespace opdrift {

using nlohmann::json;

std::vector<fs::path> ownEntriesOf(const fs::path& folder) {
  static const std::regex kName(R"((known-|0-)?[0-9]+\.json)");
  std::vector<fs::path> entries = entriesOf(folder);
  std::erase_if(entries, [](const fs::path& path) {
    return !std::regex_match(path.filename().string(), kName);
  });
  return entries;
}

CampaignFolder claim(const std::string& out) {
  CampaignFolder folder{out};
  require(!fs::exists(folder.page()) || fs::exists(folder.summary()),
          printable(folder.page().string()), " is not from a campaign; choose another --out");
  if (!fs::exists(folder.summary()) && !fs::exists(folder.lock()) &&
      fs::is_directory(folder.work())) {
    // Findings may be put in the inbox beforehand.
    for (const fs::path& file : filesUnder(folder.work())) {
      require(file.parent_path() == folder.inbox(), printable(folder.work().string()),
              " is not from a campaign; choose another --out");
    }
  }
  if (fs::exists(folder.summary())) {
    const json format = readJson(folder.summary(), [](const json& summary) {
      return summary.contains("findings") ? summary.value("format", json()) : json();
    });
    require(format == kCampaignFormat, printable(folder.summary().string()),
            " is not from a campaign that this opdrift can resume; choose another --out");
  }
  for (const fs::path& path :
       {folder.corpus(), folder.findings(), folder.inbox(), folder.statistics(), folder.slots()}) {
    std::error_code error;
    fs::create_directories(path, error);
    require(!error, "cannot create ", printable(path.string()), ": ", error.message());
  }
  const int descriptor = open(folder.lock().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0)
    refuse("cannot write ", printable(folder.lock().string()), ": ", std::strerror(errno));
  require(lockf(descriptor, F_TLOCK, 0) == 0, printable(out),
          " is in use by another campaign; wait for it, or choose another --out");
  std::vector<fs::path> drafts;
  for (const fs::path& part : {folder.findings(), folder.work()}) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(part)) {
      if (entry.path().filename().string().starts_with('.') &&
          entry.path().extension() == kDraftSuffix)
        drafts.push_back(entry.path());
    }
  }
  for (const fs::path& draft : drafts) fs::remove_all(draft);
  return folder;
}

}  // namespace opdrift
