#include "fuzz/report/summary.h"

#include <nlohmann/json.hpp>

#include "fuzz/engine/files.h"
#include "fuzz/engine/outputs.h"
#include "fuzz/engine/owned_files.h"
#include "fuzz/report/markup.h"
#include "fuzz/report/page.h"
#include "fuzz/report/prose.h"
#include "fuzz/report/support.h"
#include "oracles/explain.h"

namespace opdrift {

using nlohmann::json;

int Summary::status() const {
  if (std::ranges::any_of(reports, &BugReport::isNew)) return kFoundSomething;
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
                                   {"known", !record.isNew()},
                                   {"status", record.statusName()},
                                   {"severity", record.severityName()},
                                   {"upstream", record.upstream},
                                   {"emulated", finding.isEmulated()},
                                   {"may_be_of_emulation", finding.mayBeOfEmulation()},
                                   {"dir", "findings/" + record.name},
                                   {"title", titleOf(record)},
                                   {"reproduced", record.reproduced},
                                   {"attempts", record.attempts}});
  }
  summary["never_run"] = whole.neverRun;
  for (const SupportRow& row : supportRows(whole)) {
    summary["support"][row.backend][row.op] = {{"state", row.stateName()},
                                               {"runs", row.runs},
                                               {"lacks", row.lacks},
                                               {"findings", row.findings}};
  }
  OwnedFiles files(folder.root, folder.manifest());
  files.replace(folder.summary().filename(), formatJson(summary));
  files.replace(folder.page().filename(), renderPage(whole));
}

void writeJunit(const fs::path& path, const Summary& summary) {
  const std::vector<BugReport>& reports = summary.reports;
  pugi::xml_document document;
  const Markup suite = Markup(document).add("testsuite").set("name", "opdrift");
  Index tests = 0;
  Index failures = 0;
  Index skipped = 0;
  const auto add = [&](const std::string& op, const std::string& name, const std::string& outcome,
                       const std::string& message, const std::string& details) {
    failures += outcome == "failure" ? 1 : 0;
    skipped += outcome == "skipped" ? 1 : 0;
    ++tests;
    const Markup test =
        suite.write("\n").add("testcase").set("classname", "opdrift." + op).set("name", name);
    if (!outcome.empty()) test.add(outcome.c_str(), details).set("message", message);
  };
  std::set<std::string> failed;
  for (const BugReport& record : reports) {
    if (record.isNew()) failed.insert(record.finding.op);
    add(record.finding.op, record.name, record.isNew() ? "failure" : "skipped", titleOf(record),
        strCat(explain(record.finding, record.graph()), '\n', record.program));
  }
  for (const std::string& gap : summary.gaps) add("unchecked", gap, "error", gap, "");
  for (const auto& [op, counts] : summary.statistics.operators) {
    if (!failed.contains(op))
      add(op, op, counts.comparisons > counts.notComparable ? "" : "skipped",
          "nothing was comparable", "");
  }
  suite.set("tests", tests)
      .set("failures", failures)
      .set("errors", summary.gaps.size())
      .set("skipped", skipped)
      .write("\n");
  writeFile(path, strCat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", textOf(document), '\n'));
}

}  // namespace opdrift
