// opdrift known add.

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <iostream>

#include "core/base/error.h"
#include "fuzz/cli/commands.h"
#include "fuzz/engine/files.h"
#include "fuzz/report/report_folder.h"
#include "fuzz/triage/known_entry.h"

namespace opdrift {
namespace {

constexpr std::string_view kEmptyFile = "{\n  \"format\": 2,\n  \"issues\": [\n  ]\n}\n";

// Until this process ends, so that two commands at once do not lose an entry.
void lockFolderOf(const fs::path& file) {
  const fs::path folder = fs::absolute(file).parent_path();
  fs::create_directories(folder);
  flock(open(folder.c_str(), O_RDONLY | O_CLOEXEC), LOCK_EX);
}

bool covers(const std::vector<KnownIssue>& issues, const BugReport& record) {
  Finding finding = record.finding;
  finding.known.clear();
  return matchStored(acceptedIssues(issues), finding, record.graph()) != nullptr;
}

}  // namespace

int addKnown(const std::vector<std::string>& folders, const std::string& file) {
  std::vector<BugReport> records;
  for (const fs::path folder : folders) {
    require(fs::exists(folder / "finding.json"), printable(folder.string()),
            " is not a finding's folder, such as opdrift-out/findings/output-elu-cpu");
    std::ranges::move(sightingsOf(readReport(fs::canonical(folder))), std::back_inserter(records));
  }
  require(!file.empty() && !fs::is_directory(file), "--to takes a file, such as known.json");
  lockFolderOf(file);
  std::string text = fs::exists(file) ? readFile(file) : "";
  if (trim(text).empty()) text = kEmptyFile;
  std::string said;
  for (const BugReport& record : records) {
    nlohmann::ordered_json entry = entryFor(record);
    try {
      const std::vector<KnownIssue> issues = parseKnownIssues(text);
      if (covers(issues, record)) {
        said += strCat(printable(file), " already covers ", record.finding.signature(), ".\n");
        continue;
      }
      for (int number = 2;
           std::ranges::count(issues, entry["id"].get<std::string>(), &KnownIssue::id) > 0;
           ++number)
        entry["id"] = strCat(record.name, '-', number);
      text = withEntry(text, entry);
      require(covers(parseKnownIssues(text), record), "no narrow entry matches ",
              record.finding.signature(), "; write one by hand, or use --baseline");
    } catch (const BadInput& error) {
      refuse(printable(file), ": ", error.what());
    }
    said +=
        strCat("Added ", printable(entry["id"].get<std::string>()), " to ", printable(file), ".\n");
    for (const char* key : {"when", "symptom"}) {
      if (entry.contains(key))
        said += strCat("  ", key, ": ", printable(entry[key].get<std::string>()), '\n');
    }
    if (!entry.contains("when"))
      said += "  No call was seen to be free of the fault, so the entry covers every call.\n";
  }
  if (!fs::exists(file) || text != readFile(file)) writeFile(file, text);
  std::cout << said << "Fuzz with --known=" << printable(file) << " to use it.\n";
  return kNothingNew;
}

}  // namespace opdrift
