// opdrift reduce and opdrift report.

#include <iostream>

#include "fuzz/campaign/folder.h"
#include "fuzz/log.h"
#include "fuzz/report/case_folder.h"
#include "fuzz/report/prose.h"
#include "fuzz/tool/commands.h"
#include "fuzz/tool/investigator.h"
#include "fuzz/tool/script_trial.h"

namespace opdrift {
namespace {

std::optional<Case> investigateFile(const std::string& path, const Options& options) {
  const Graph graph = loadProgram(path, options);
  Investigator investigator(options);
  logInfo(investigator.sandbox().description());
  std::optional<Case> record = investigator.investigate(graph);
  if (!record) {
    logInfo(cat(printable(path), ": nothing to reduce, as ", investigator.whyNothing()));
    return record;
  }
  const Graph reduced = record->graph();
  logInfo(cat(record->finding.signature(), record->isKnown() ? " (a known issue)" : "", ": from ",
              graph.nodeCount(), " nodes and ", graph.elements(), " elements to ",
              reduced.nodeCount(), " and ", reduced.elements()));
  if (!describeFlakiness(*record).empty()) logWarning("the finding " + describeFlakiness(*record));
  return record;
}

int statusOf(const std::optional<Case>& record) {
  return record && !record->isKnown() ? kFoundSomething : kNothingNew;
}

}  // namespace

int printReduced(const std::string& path, const Options& options) {
  const std::optional<Case> record = investigateFile(path, options);
  if (record) std::cout << record->program;
  return statusOf(record);
}

int writeReport(const std::string& path, const std::string& out, const Options& options) {
  std::optional<Case> record = investigateFile(path, options);
  if (!record) return kNothingNew;
  // A folder that is there may hold the user's edits.
  record->name = freeFolderName(record->finding, out);
  const fs::path folder = fs::path(out) / record->name;
  writeCase(*record, out);
  record->script = tryScript(*record, fs::absolute(folder / "repro.py").string(), options);
  writeCase(*record, out);
  std::cout << titleOf(*record) << '\n'
            << record->script << '\n'
            << printable((folder / "issue.md").string()) << '\n';
  return statusOf(record);
}

}  // namespace opdrift
