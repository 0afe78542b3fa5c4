#include "fuzz/report/report_folder.h"

#include <algorithm>
#include <cctype>

#include "core/ir/parse.h"
#include "fuzz/campaign/folder.h"
#include "fuzz/engine/json_file.h"
#include "fuzz/report/check.h"
#include "fuzz/report/issue.h"

namespace opdrift {
namespace {

constexpr std::size_t kLongestName = 80;

std::string cppScript(const BugReport& record, const Graph& graph) {
  const Check check = checkFor(record, graph);
  return record.isGeneric(graph) ? emitGenericCpp(graph, check, genericCheckFor(record, graph))
                                 : emitCpp(graph, check);
}

void writeFiles(const BugReport& record, const fs::path& folder) {
  const Graph graph = record.graph();
  const std::string script = pythonScript(record);
  fs::create_directories(folder);
  OwnedFiles files = filesOf(folder);
  for (std::size_t i = 0; i < record.variants.size(); ++i) {
    const Variant& variant = record.variants[i];
    files.offer(strCat("variants/", i + 1, ".ops"),
                strCat("# ", variant.signature, '\n', variant.program));
  }
  files.offer("original.ops", record.original);
  files.offer("program.ops", record.program);
  // That script may hold the user's edits, so it does not become ours.
  if (record.earlierScript.empty() || !fs::exists(folder / "repro.py"))
    files.offer("repro.py", script);
  if (record.hasCppScript()) files.offer("repro.cpp", cppScript(record, graph));
  files.offer("issue.md", issueText(record, script));
  files.replace("finding.json", formatJson(toJson(record)));
}

}  // namespace

OwnedFiles filesOf(const fs::path& folder) { return {folder, folder / ".written.json"}; }

std::string freeFolderName(const Finding& finding, const fs::path& parent) {
  std::string name = (finding.known.empty() ? finding.signature() : "known-" + finding.known)
                         .substr(0, kLongestName);
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, '-');
  std::string free = name;
  for (int number = 2; fs::exists(parent / free); ++number) free = strCat(name, '-', number);
  return free;
}

std::string pythonScript(const BugReport& record) {
  const Graph graph = record.graph();
  const Check check = checkFor(record, graph);
  if (record.isGeneric(graph))
    return emitGenericPython(graph, check, genericCheckFor(record, graph));
  const BackendInfo backend = record.backend();
  if (backend.exposesIntermediates) return emitPython(graph, check);
  if (record.runningLines.empty()) return record.earlierScript;
  const Graph other =
      record.otherValues.empty() ? Graph() : Graph(parseAnySize(record.otherValues));
  const BackendLines lines{record.compilingLines, record.runningLines,
                           record.otherValues.empty() ? nullptr : &other};
  return (backend.usesTorch ? emitPythonAround : emitNumpyAround)(graph, check, lines);
}

void writeReportFolder(const BugReport& record, const fs::path& parent) {
  const fs::path folder = parent / record.name;
  if (fs::exists(folder)) return writeFiles(record, folder);
  const fs::path draft = parent / strCat('.', record.name, kDraftSuffix);
  try {
    fs::remove_all(draft);
    writeFiles(record, draft);
    fs::rename(draft, folder);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(draft, ignored);
    throw;
  }
}

BugReport readReport(const fs::path& folder) {
  BugReport record = readJson(folder / "finding.json", reportFromJson);
  record.name = folder.filename().string();
  if (!record.backend().exposesIntermediates && record.compilingLines.empty() &&
      record.runningLines.empty() && fs::exists(folder / "repro.py"))
    record.earlierScript = readFile(folder / "repro.py", INT32_MAX);
  return record;
}

}  // namespace opdrift
