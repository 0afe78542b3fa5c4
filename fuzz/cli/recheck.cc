// opdrift recheck.

#include <iomanip>
#include <iostream>

#include "core/backends/cuda/emulator_library.h"
#include "core/base/error.h"
#include "fuzz/cli/commands.h"
#include "fuzz/engine/json_file.h"
#include "fuzz/triage/baseline.h"
#include "fuzz/triage/known_entry.h"

namespace opdrift {
namespace {

enum class State : std::uint8_t { fails, fixed, unchecked };
constexpr std::array<std::string_view, 3> kStateNames{"fails", "fixed", "unchecked"};

struct Result {
  State state = State::unchecked;
  std::string reason;
};

// The finding's own backend, unless the user has named some.
Options optionsFor(const BugReport& record, Options options) {
  // A listed crash would be skipped, and what is asked is whether it is still there.
  options.usesBuiltInIssues = false;
  options.addedIssues.clear();
  if (!options.wasGiven("--backends=")) {
    std::string backend = record.finding.backend;
    if (!record.backendFile.empty()) backend.replace(0, backend.find(':'), record.backendFile);
    if (record.finding.isEmulated()) backend = cuda::kEmulatedDevice;
    options.backends = {backend};
    if (options.imports.empty()) options.imports = record.imports;
    if (options.command.empty()) options.command = record.command;
  }
  options.settle();
  return options;
}

class Rechecker {
 public:
  explicit Rechecker(const Options& options) : options_(options) {}

  Result recheck(const BugReport& record) {
    try {
      const std::string key = strCat(record.finding.backend, record.finding.isEmulated(),
                                     record.backendFile, record.imports, record.command);
      if (key != key_ || !triager_) {
        triager_.reset();
        triager_.emplace(optionsFor(record, options_));
        key_ = key;
      }
      const Triager::Recheck now = triager_->recheck(record);
      if (now.finding) return {State::fails};
      return now.gaps.empty() ? Result{State::fixed} : Result{State::unchecked, now.gaps.front()};
    } catch (const BadInput& error) {
      return {State::unchecked, error.what()};
    }
  }

 private:
  const Options& options_;
  std::string key_;
  std::optional<Triager> triager_;
};

// A finding that the summary lists may have lost its folder.
std::vector<nlohmann::json> missingFindings(const CampaignFolder& folder) {
  std::vector<nlohmann::json> missing;
  readJson(folder.summary(), [&](const nlohmann::json& summary) {
    for (const nlohmann::json& listed : summary.at("findings")) {
      if (fs::exists(folder.root / listed.at("dir").get<std::string>() / "finding.json")) continue;
      missing.push_back({{"dir", listed.at("dir")},
                         {"signature", listed.at("signature")},
                         {"status", "unchecked"},
                         {"known", listed.at("known")},
                         {"reason", "its folder is missing"}});
    }
  });
  return missing;
}

void printRows(const std::vector<nlohmann::json>& rows) {
  std::map<std::string, int> counts;
  for (const nlohmann::json& row : rows) {
    const std::string reason = row["reason"];
    ++counts[row["status"]];
    std::cout << std::left << std::setw(11) << row["status"].get<std::string>()
              << printable(strCat(
                     row["signature"].get<std::string>(), "  ", row["dir"].get<std::string>(),
                     row["known"] == true ? " (known)" : "", reason.empty() ? "" : ": ", reason))
              << '\n';
  }
  std::cout << counts["fails"] << " still failing, " << counts["fixed"] << " fixed, "
            << counts["unchecked"] << " not checked.\n";
}

}  // namespace

int recheck(const std::string& campaign, bool asJson, const Options& options) {
  const ReportStore store = reportsOf(campaign);
  const KnownIssues accepted = acceptedIssues(options.addedIssues);
  std::vector<nlohmann::json> rows = missingFindings({campaign});
  int status = rows.empty() ? kNothingNew : kUnchecked;
  // Starting a backend may take long, so each is started once.
  std::vector<BugReport> reports = store.reports();
  std::ranges::stable_sort(reports, {}, [](const BugReport& each) { return each.finding.backend; });
  Rechecker rechecker(options);
  for (const BugReport& record : reports) {
    const Result result = rechecker.recheck(record);
    const bool isKnown =
        record.isKnown() || matchStored(accepted, record.finding, record.graph()) != nullptr;
    if (result.state != State::fixed && !isKnown)
      status = worseStatus(status, result.state == State::fails ? kFoundSomething : kUnchecked);
    rows.push_back({{"dir", "findings/" + record.name},
                    {"signature", record.finding.signature()},
                    {"status", kStateNames[static_cast<std::size_t>(result.state)]},
                    {"known", isKnown},
                    {"reason", result.reason}});
  }
  if (asJson) {
    std::cout << formatJson(rows);
  } else {
    printRows(rows);
  }
  return status;
}

}  // namespace opdrift
