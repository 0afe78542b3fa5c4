// opdrift reduce and opdrift report.

#include <iostream>

#include "fuzz/campaign/folder.h"
#include "fuzz/log.h"
#include "fuzz/report/case_folder.h"
#include "fuzz/report/prose.h"
#include "fuzz/tool/commands.h"
#include "fuzz/tool/investigator.h"
#include "fuzz/tool/try_script.h"

namespace opdrift {
namespace {

std::optional<Case> investigateFile(const std::string& path, const Options& options, int& status) {
  const Graph graph = loadProgram(path, options.selection);
  Investigator investigator(options);
  logInfo(investigator.sandbox().description());
  std::optional<Case> record = investigator.investigate(graph);
  if (!record) {
    const Gaps& gaps = investigator.gaps();
    logInfo(cat(printable(path), ": nothing to reduce, as ",
                gaps.empty() ? "there is no finding" : printable(gaps.front())));
    status = gaps.empty() ? kNothingNew : kUnchecked;
    return record;
  }
  status = record->isKnown() ? kNothingNew : kFoundSomething;
  const Graph reduced = record->graph();
  logInfo(cat(record->finding.signature(), record->isKnown() ? " (a known issue)" : "", ": from ",
              graph.nodeCount(), graph.nodeCount() == 1 ? " node and " : " nodes and ",
              graph.elements(), " elements to ", reduced.nodeCount(), " and ", reduced.elements()));
  if (!describeFlakiness(*record).empty()) logWarning("the finding " + describeFlakiness(*record));
  return record;
}

}  // namespace

int printReduced(const std::string& path, const Options& options) {
  int status = kNothingNew;
  const std::optional<Case> record = investigateFile(path, options, status);
  if (record) std::cout << record->program;
  return status;
}

int writeReport(const std::string& path, const std::string& out, const Options& options) {
  int status = kNothingNew;
  std::optional<Case> record = investigateFile(path, options, status);
  if (!record) return status;
  // A folder that is there may hold the user's edits.
  record->name = freeFolderName(record->finding, out);
  const fs::path folder = fs::path(out) / record->name;
  writeCase(*record, out);
  record->script = tryScript(*record, folder, options);
  writeCase(*record, out);
  std::cout << titleOf(*record) << '\n'
            << record->script.sentence() << '\n'
            << printable((folder / "issue.md").string()) << '\n';
  return status;
}

}  // namespace opdrift
