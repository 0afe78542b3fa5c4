// opdrift reduce and opdrift report.

#include <iostream>

#include "fuzz/campaign/folder.h"
#include "fuzz/cli/commands.h"
#include "fuzz/engine/log.h"
#include "fuzz/report/prose.h"
#include "fuzz/report/report_folder.h"
#include "fuzz/triage/triager.h"
#include "fuzz/triage/try_script.h"

namespace opdrift {
namespace {

std::optional<BugReport> investigateFile(const std::string& path, const Options& options,
                                         int& status) {
  const Graph graph = loadProgram(path, options.generator);
  Triager triager(options);
  logInfo(triager.sandbox().description());
  std::optional<BugReport> record = triager.investigate(graph);
  if (!record) {
    const Gaps& gaps = triager.gaps();
    logInfo(strCat(printable(path), ": nothing to reduce, as ",
                   gaps.empty() ? "there is no finding" : printable(gaps.front())));
    status = gaps.empty() ? kNothingNew : kUnchecked;
    return record;
  }
  status = record->isKnown() ? kNothingNew : kFoundSomething;
  const Graph reduced = record->graph();
  logInfo(strCat(record->finding.signature(), record->isKnown() ? " (a known issue)" : "",
                 ": from ", graph.nodeCount(),
                 graph.nodeCount() == 1 ? " node and " : " nodes and ", graph.elements(),
                 " elements to ", reduced.nodeCount(), " and ", reduced.elements()));
  if (!describeFlakiness(*record).empty()) logWarning("the finding " + describeFlakiness(*record));
  return record;
}

}  // namespace

int printReduced(const std::string& path, const Options& options) {
  int status = kNothingNew;
  const std::optional<BugReport> record = investigateFile(path, options, status);
  if (record) std::cout << record->program;
  return status;
}

int writeReport(const std::string& path, const std::string& out, const Options& options) {
  int status = kNothingNew;
  std::optional<BugReport> record = investigateFile(path, options, status);
  if (!record) return status;
  // A folder that is there may hold the user's edits.
  record->name = freeFolderName(record->finding, out);
  const fs::path folder = fs::path(out) / record->name;
  writeReportFolder(*record, out);
  record->script = tryScript(*record, folder, options);
  writeReportFolder(*record, out);
  std::cout << titleOf(*record) << '\n'
            << record->script.sentence() << '\n'
            << printable((folder / "issue.md").string()) << '\n';
  return status;
}

}  // namespace opdrift
