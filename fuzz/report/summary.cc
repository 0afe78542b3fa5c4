#include "fuzz/report/summary.h"

#include <nlohmann/json.hpp>

#include "fuzz/files.h"
#include "fuzz/report/figures.h"
#include "fuzz/report/page.h"
#include "fuzz/report/prose.h"
#include "oracles/explain.h"

namespace opdrift {

using nlohmann::json;

void writeSummary(const CampaignFolder& folder, const std::vector<Case>& cases,
                  const Statistics& statistics, std::string_view description, bool isEmulated) {
  json summary = toJson(statistics);
  summary.update(
      {{"format", kCampaignFormat}, {"emulated", isEmulated}, {"findings", json::array()}});
  for (const Case& record : cases) {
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
  writeFile(folder.summary(), formatJson(summary));
  writeFile(folder.page(), renderPage(cases, statistics, description));
}

void writeJunit(const fs::path& path, const std::vector<Case>& cases,
                const Statistics& statistics) {
  // XML refuses invalid UTF-8, which JSON's writer replaces.
  const auto text = [](const std::string& words) {
    return escapeHtml(json::parse(formatJson(words)).get<std::string>());
  };
  std::vector<std::string> tests;
  Index failures = 0;
  Index skipped = 0;
  const auto add = [&](const std::string& op, const std::string& name, std::string_view outcome,
                       const std::string& message, const std::string& details) {
    failures += outcome == "failure" ? 1 : 0;
    skipped += outcome == "skipped" ? 1 : 0;
    tests.push_back(cat("<testcase classname=\"opdrift.", text(op), "\" name=\"", text(name), "\">",
                        outcome.empty() ? ""
                                        : cat('<', outcome, " message=\"", text(message), "\">",
                                              text(details), "</", outcome, '>'),
                        "</testcase>\n"));
  };
  std::set<std::string> failed;
  for (const Case& record : cases) {
    if (!record.isKnown()) failed.insert(record.finding.op);
    add(record.finding.op, record.name, record.isKnown() ? "skipped" : "failure", titleOf(record),
        cat(explain(record.finding, record.graph()), '\n', record.program));
  }
  for (const auto& [op, counts] : statistics.operators) {
    if (!failed.contains(op))
      add(op, op, counts.comparisons > counts.notComparable ? "" : "skipped",
          "nothing was comparable", "");
  }
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  writeFile(path,
            cat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"opdrift\" tests=\"",
                tests.size(), "\" failures=\"", failures, "\" errors=\"0\" skipped=\"", skipped,
                "\">\n", join(tests, ""), "</testsuite>\n"));
}

}  // namespace opdrift
