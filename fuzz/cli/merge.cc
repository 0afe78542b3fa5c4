// opdrift merge.

#include <fcntl.h>
#include <unistd.h>

#include <iostream>
#include <set>

#include "fuzz/cli/commands.h"
#include "fuzz/cli/display.h"
#include "fuzz/engine/json_file.h"
#include "fuzz/report/report_folder.h"
#include "fuzz/report/report_store.h"
#include "fuzz/report/summary.h"

namespace opdrift {
namespace {

constexpr std::string_view kUnfinished = "the merge has not finished";

void checkSource(const CampaignFolder& source, const std::string& out) {
  const std::string name = printable(source.root.string());
  require(fs::exists(source.summary()), name,
          " is not a campaign's folder: it has no summary.json");
  require(readJson(source.summary(),
                   [](const nlohmann::json& summary) {
                     return summary.value("format", nlohmann::json()) == kCampaignFormat;
                   }),
          name, " is from a campaign that this opdrift cannot read");
  require(!fs::exists(out) || !fs::equivalent(source.root, out), name,
          " is the --out folder, which keeps what it has; leave it out of the sources");
  const fs::path callOptions =
      fs::weakly_canonical(fs::absolute(out)).lexically_relative(fs::canonical(source.root));
  require(*callOptions.begin() == "..", "--out is inside ", name,
          ", which is only read; choose another");
  const int lock = open(source.lock().c_str(), O_RDONLY | O_CLOEXEC);
  const bool isInUse = lock >= 0 && lockf(lock, F_TEST, 0) != 0;
  if (lock >= 0) close(lock);
  require(!isInUse, name, " is in use by a campaign; wait for it to end");
}

// Under names that follow from what they hold, so that merging twice counts nothing twice.
void copyByContent(const fs::path& from, const fs::path& to) {
  for (const fs::path& path : ownEntriesOf(from)) {
    const std::string content = readFile(path, INT32_MAX);
    writeFile(to / strCat("0-", hashOf(content), ".json"), content);
  }
}

// The gaps are the new findings that the source lists, and no longer holds.
Gaps mergeFindings(const CampaignFolder& source, const CampaignFolder& folder, ReportStore& store) {
  std::set<std::string> missing;
  readJson(source.summary(), [&](const nlohmann::json& summary) {
    for (const nlohmann::json& listed : summary.at("findings")) {
      if (listed.at("known") == false) missing.insert(listed.at("signature").get<std::string>());
    }
  });
  for (const fs::path& file :
       fs::exists(source.findings()) ? filesUnder(source.findings()) : std::vector<fs::path>{}) {
    if (file.filename() != "finding.json") continue;
    const fs::path entry = file.parent_path();
    const BugReport record = readReport(entry);
    missing.erase(record.finding.signature());
    store.add(record);
    const auto kept = std::ranges::find(store.reports(), record.program, &BugReport::program);
    if (kept != store.reports().end() && fs::exists(entry / "model.onnx"))
      filesOf(folder.findings() / kept->name)
          .offer("model.onnx", readFile(entry / "model.onnx", INT32_MAX));
  }
  Gaps gaps;
  for (const std::string& signature : missing)
    gaps.push_back(strCat("a source lists ", signature, ", but its folder is missing"));
  return gaps;
}

// Two sources may each have a file of one name.
void mergeCorpus(const CampaignFolder& source, const CampaignFolder& folder) {
  for (const fs::path& file :
       fs::exists(source.corpus()) ? filesUnder(source.corpus()) : std::vector<fs::path>{}) {
    const std::string content = readFile(file);
    fs::path to = folder.corpus() / file.lexically_relative(source.corpus());
    if (fs::exists(to) && readFile(to) != content)
      to.replace_filename(strCat(hashOf(content), '-', to.filename().string()));
    if (!fs::exists(to)) writeFile(to, content);
  }
}

void addSummary(const fs::path& root, Summary& merged) {
  readJson(CampaignFolder{root}.summary(), [&](const nlohmann::json& json) {
    merged.isEmulated = merged.isEmulated || json.value("emulated", false);
    for (const std::string& gap : json.value("unchecked", Gaps{})) {
      if (std::ranges::count(merged.gaps, gap) == 0) merged.gaps.push_back(gap);
    }
  });
}

}  // namespace

int mergeCampaigns(const std::vector<std::string>& sources, const CampaignSettings& settings,
                   const Options& options) {
  for (const std::string& source : sources) checkSource({source}, settings.out);
  const CampaignFolder folder = claim(settings.out);
  ReportStore store(folder.findings());
  Summary merged{store.reports(), {}, {}, "Merged from several campaigns"};
  if (fs::exists(folder.summary())) addSummary(folder.root, merged);
  std::erase(merged.gaps, kUnfinished);
  // From here on it is a campaign's folder, whatever happens.
  if (!fs::exists(folder.summary()))
    writeSummary(folder, {store.reports(), {}, {strCat(kUnfinished)}});
  for (const std::string& path : sources) {
    const CampaignFolder source{path};
    for (std::string& gap : mergeFindings(source, folder, store)) {
      if (std::ranges::count(merged.gaps, gap) == 0) merged.gaps.push_back(std::move(gap));
    }
    copyByContent(source.inbox(), folder.inbox());
    copyByContent(source.statistics(), folder.statistics());
    if (!fs::exists(source.statistics())) {
      const std::string summary = readFile(source.summary(), INT32_MAX);
      writeFile(folder.statistics() / strCat("0-", hashOf(summary), ".json"), summary);
    }
    mergeCorpus(source, folder);
    addSummary(source.root, merged);
  }
  // Each finding was judged against its own host's release, so only the user's list is applied.
  store.markKnown(
      Options{.usesBuiltInIssues = false, .addedIssues = options.addedIssues}.knownIssues());
  for (const fs::path& path : ownEntriesOf(folder.statistics()))
    merged.statistics.add(readJson(path, statisticsFromJson));
  if (merged.statistics.programs == 0 && merged.gaps.empty()) merged.gaps = {"no program ran"};
  writeSummary(folder, merged);
  if (!settings.junit.empty()) writeJunit(settings.junit, merged);
  std::cout << closingTable(merged, folder);
  return merged.status();
}

}  // namespace opdrift
