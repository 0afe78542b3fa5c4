#include "fuzz/report/summary.h"

#include <nlohmann/json.hpp>
#include <regex>

#include "fuzz/engine/files.h"
#include "fuzz/engine/outputs.h"
#include "fuzz/engine/owned_files.h"
#include "fuzz/report/figures.h"
#include "fuzz/report/page.h"
#include "fuzz/report/prose.h"
#include "oracles/explain.h"

namespace opdrift {

using nlohmann::json;

int Summary::status() const {
  if (!std::ranges::all_of(reports, &BugReport::isKnown)) return kFoundSomething;
  return gaps.empty() ? kNothingNew : kUnchecked;
}

void writeSummary(const CampaignFolder& folder, const Summary& whole) {
  const std::vector<BugReport>& reports = whole.reports;
  constexpr std::array kVerdicts{"agrees", "finding", "", "unchecked"};
  json summary = toJson(whole.statistics);
  summary.update({{"format", kCampaignFormat},
                  {"emulated", whole.isEmulated},
                  {"verdict", kVerdicts[whole.status()]},
                  {"unchecked", whole.gaps},
                  {"findings", json::array()}});
  for (const BugReport& record : reports) {
    const Finding& finding = record.finding;
    summary["findings"].push_back({{"signature", finding.signature()},
                                   {"kind", nameOf(finding.kind)},
                                   {"op", finding.op},
                                   {"backend", finding.backend},
                                   {"known", record.isKnown()},
                                   {"emulated", finding.isEmulated()},
                                   {"may_be_of_emulation", finding.mayBeOfEmulation()},
                                   {"dir", "findings/" + record.name},
                                   {"title", titleOf(record)},
                                   {"reproduced", record.reproduced},
                                   {"attempts", record.attempts}});
  }
  OwnedFiles files(folder.root, folder.manifest());
  files.replace(folder.summary().filename(), formatJson(summary));
  files.replace(folder.page().filename(), renderPage(whole));
}

void writeJunit(const fs::path& path, const Summary& summary) {
  const std::vector<BugReport>& reports = summary.reports;
  // XML refuses invalid UTF-8, which JSON's writer replaces, and U+FFFE and U+FFFF.
  const auto text = [](const std::string& words) {
    static const std::regex kNonCharacter("\xef\xbf[\xbe\xbf]");
    const auto valid = json::parse(formatJson(words)).get<std::string>();
    return escapeHtml(std::regex_replace(printable(valid), kNonCharacter, "\xef\xbf\xbd"));
  };
  std::vector<std::string> tests;
  Index failures = 0;
  Index skipped = 0;
  const auto add = [&](const std::string& op, const std::string& name, std::string_view outcome,
                       const std::string& message, const std::string& details) {
    failures += outcome == "failure" ? 1 : 0;
    skipped += outcome == "skipped" ? 1 : 0;
    tests.push_back(strCat("<testcase classname=\"opdrift.", text(op), "\" name=\"", text(name),
                           "\">",
                           outcome.empty() ? ""
                                           : strCat('<', outcome, " message=\"", text(message),
                                                    "\">", text(details), "</", outcome, '>'),
                           "</testcase>\n"));
  };
  std::set<std::string> failed;
  for (const BugReport& record : reports) {
    if (!record.isKnown()) failed.insert(record.finding.op);
    add(record.finding.op, record.name, record.isKnown() ? "skipped" : "failure", titleOf(record),
        strCat(explain(record.finding, record.graph()), '\n', record.program));
  }
  for (const std::string& gap : summary.gaps) add("unchecked", gap, "error", gap, "");
  for (const auto& [op, counts] : summary.statistics.operators) {
    if (!failed.contains(op))
      add(op, op, counts.comparisons > counts.notComparable ? "" : "skipped",
          "nothing was comparable", "");
  }
  writeFile(path,
            strCat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", kJunitSuite, " tests=\"",
                   tests.size(), "\" failures=\"", failures, "\" errors=\"", summary.gaps.size(),
                   "\" skipped=\"", skipped, "\">\n", join(tests, ""), "</testsuite>\n"));
}

}  // namespace opdrift
