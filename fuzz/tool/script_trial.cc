#include "fuzz/tool/script_trial.h"

#include "core/system/process.h"
#include "fuzz/files.h"
#include "fuzz/report/case_folder.h"
#include "fuzz/tool/environment.h"

namespace opdrift {
namespace {

constexpr double kScriptSeconds = 120;

bool failsWithGuardPages(Case record, const std::string& python, const std::string& script) {
  record.script = kScriptNeedsGuardPages;
  writeFile(script, pythonScript(record));
  const std::string output = runCommand({python, script}, kScriptSeconds).output;
  const auto endedIn = [&](std::string_view signal) {
    return output.find(cat("Fatal Python error: ", signal)) != std::string::npos;
  };
  return endedIn("Segmentation fault") || endedIn("Aborted") ||
         (record.finding.worst && output.find("AssertionError") != std::string::npos);
}

}  // namespace

std::string tryScript(const Case& record, const std::string& script, const Options& options) {
  if (record.finding.isEmulated())
    return "repro.py is for a real GPU, and has not been run on one.";
  const PythonBackend* backend = options.findPython(record.finding.backend);
  if (backend == nullptr && record.target()) return {};
  static const std::optional<std::string> matching = matchingPython();
  const std::optional<std::string> python = backend != nullptr ? backend->target.python : matching;
  if (!python) return "repro.py was not run: no Python with this torch release was found.";
  const Outcome outcome = runCommand({*python, script}, kScriptSeconds);
  const auto says = [&](std::string_view text) {
    return outcome.output.find(text) != std::string::npos;
  };
  if (says("Torch not compiled with CUDA"))
    return "repro.py was not run: the Python at hand has a torch without CUDA.";
  // A stray write may go unnoticed, or leave the allocator waiting on a lock that it spoilt. A
  // stray read may meet the right values, in a copy that was freed.
  const bool mayBeStray = (record.finding.kind == Kind::crash || record.finding.worst) &&
                          record.finding.backend == "cpu";
  if (outcome.status.value_or(0) == 0 && mayBeStray && failsWithGuardPages(record, *python, script))
    return std::string(kScriptNeedsGuardPages);
  if (outcome.succeeded()) return std::string(kScriptPassed);
  if (!outcome.status)
    return cat("repro.py was run, and did not end within ", kScriptSeconds, " seconds.");
  const bool isDrift = !record.finding.endsRun() || record.finding.kind == Kind::leak;
  if (says("ImportError") || says("ModuleNotFoundError") || (isDrift && !says("AssertionError"))) {
    return cat("repro.py was run and failed for another reason: ",
               quote(split(trim(outcome.output), '\n').back()));
  }
  return "repro.py was run, and fails as it should.";
}

}  // namespace opdrift
