// opdrift merge.

#include <fcntl.h>
#include <unistd.h>

#include <iostream>

#include "fuzz/campaign/json_file.h"
#include "fuzz/report/case_folder.h"
#include "fuzz/report/ledger.h"
#include "fuzz/report/summary.h"
#include "fuzz/tool/commands.h"
#include "fuzz/tool/display.h"

namespace opdrift {
namespace {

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
  const int lock = open(source.lock().c_str(), O_RDONLY | O_CLOEXEC);
  const bool isInUse = lock >= 0 && lockf(lock, F_TEST, 0) != 0;
  if (lock >= 0) close(lock);
  require(!isInUse, name, " is in use by a campaign; wait for it to end");
}

// Under names that follow from what they hold, so that merging twice counts nothing twice.
void copyByContent(const fs::path& from, const fs::path& to) {
  for (const fs::path& path : entriesOf(from)) {
    const std::string content = readFile(path, INT32_MAX);
    writeFile(to / cat("0-", hashOf(content), ".json"), content);
  }
}

void mergeFindings(const CampaignFolder& source, const CampaignFolder& folder, Ledger& ledger) {
  for (const fs::path& entry : entriesOf(source.findings())) {
    if (!fs::exists(entry / "finding.json")) continue;
    const Case record = readCase(entry);
    ledger.add(record);
    const auto kept = std::ranges::find(ledger.cases(), record.program, &Case::program);
    if (kept != ledger.cases().end() && fs::exists(entry / "model.onnx"))
      writeFile(folder.findings() / kept->name / "model.onnx",
                readFile(entry / "model.onnx", INT32_MAX));
  }
}

}  // namespace

int mergeCampaigns(const std::vector<std::string>& sources, const CampaignSettings& settings,
                   const Options& options) {
  for (const std::string& source : sources) checkSource({source}, settings.out);
  const CampaignFolder folder = claim(settings.out);
  Ledger ledger(folder.findings());
  Statistics statistics;
  // From here on it is a campaign's folder, whatever happens.
  if (!fs::exists(folder.summary())) writeSummary(folder, ledger.cases(), statistics, "", false);
  for (const std::string& path : sources) {
    const CampaignFolder source{path};
    mergeFindings(source, folder, ledger);
    copyByContent(source.inbox(), folder.inbox());
    copyByContent(source.statistics(), folder.statistics());
    if (!fs::exists(source.statistics())) {
      const std::string summary = readFile(source.summary(), INT32_MAX);
      writeFile(folder.statistics() / cat("0-", hashOf(summary), ".json"), summary);
    }
    for (const fs::path& entry : entriesOf(source.corpus())) {
      if (fs::is_regular_file(entry))
        writeFile(folder.corpus() / entry.filename(), readFile(entry));
    }
  }
  // Each finding was judged against its own host's release, so only the user's list is applied.
  ledger.markKnown(
      Options{.usesBuiltInIssues = false, .addedIssues = options.addedIssues}.rules().known);
  for (const fs::path& path : entriesOf(folder.statistics()))
    statistics.add(readJson(path, statisticsFromJson));
  const auto wasEmulated = [](const fs::path& root) {
    const fs::path summary = CampaignFolder{root}.summary();
    return fs::exists(summary) && readJson(summary, [](const nlohmann::json& json) {
             return json.value("emulated", false);
           });
  };
  writeSummary(folder, ledger.cases(), statistics, "Merged from several campaigns",
               wasEmulated(folder.root) || std::ranges::any_of(sources, wasEmulated));
  if (!settings.junit.empty()) writeJunit(settings.junit, ledger.cases(), statistics);
  std::cout << closingTable(ledger.cases(), statistics, folder);
  return ledger.countNew() > 0 ? kFoundSomething : kNothingNew;
}

}  // namespace opdrift
