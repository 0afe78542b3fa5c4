#include "fuzz/triage/try_script.h"

#include <sys/wait.h>

#include "core/base/process.h"
#include "fuzz/engine/files.h"
#include "fuzz/report/report_folder.h"
#include "fuzz/triage/environment.h"

namespace opdrift {
namespace {

namespace fs = std::filesystem;
using Result = ScriptTrial::Outcome;

constexpr double kScriptSeconds = 120;

// What depends on memory or on threads may show only now and then.
int runsFor(const BugReport& record) {
  const Finding& finding = record.finding;
  const Graph graph = record.graph();
  const bool isConvolution = finding.node >= 0 && graph[finding.node].op != nullptr &&
                             graph[finding.node].op->family == "conv";
  const bool isUnsteady = finding.kind == FindingKind::crash || record.isUnwritten ||
                          graph.threads() > 1 || record.reproduced < record.attempts ||
                          (isConvolution && finding.worst);
  return isUnsteady ? 5 : 1;
}

ScriptTrial runOnce(const BugReport& record, const std::string& python, const fs::path& script) {
  const Outcome outcome = runCommand({python, script.string()}, kScriptSeconds);
  const auto says = [&](std::string_view text) {
    return outcome.output.find(text) != std::string::npos;
  };
  if (says("Torch not compiled with CUDA")) return {Result::noCuda};
  if (outcome.succeeded()) return {Result::passes};
  if (!outcome.status) return {Result::timesOut};
  const bool dies = says("Fatal Python error: Segmentation fault") ||
                    says("Fatal Python error: Aborted") ||
                    (WIFSIGNALED(*outcome.status) && !wasKilledFromOutside(*outcome.status));
  const Finding& finding = record.finding;
  const bool isDrift =
      !finding.endsRun() || finding.kind == FindingKind::leak || record.overwrote();
  bool isRight =
      isDrift ? says("AssertionError") : !says("ImportError") && !says("ModuleNotFoundError");
  // Another release may raise an error where this one strays.
  if (finding.kind == FindingKind::crash && !isDrift && finding.backend == "cpu")
    isRight = dies || says("the invalid arguments were accepted");
  if (isRight || (dies && record.script.needsGuardPages))
    return {.outcome = Result::fails, .diesOfSignal = dies};
  return {.outcome = Result::failsOtherwise,
          .lastLine = strCat(split(trim(outcome.output), '\n').back())};
}

ScriptTrial runSeveral(const BugReport& record, const std::string& python, const fs::path& script) {
  writeFile(script, pythonScript(record));
  ScriptTrial all{Result::passes, record.script.needsGuardPages};
  for (const int most = runsFor(record); all.runs < most; ++all.runs) {
    ScriptTrial one = runOnce(record, python, script);
    if (one.outcome == Result::fails) {
      all.outcome = Result::fails;
      all.diesOfSignal = all.diesOfSignal || one.diesOfSignal;
      ++all.failures;
    } else if (one.outcome != Result::passes && all.failures == 0) {
      return one;
    }
  }
  return all;
}

}  // namespace

ScriptTrial runScript(BugReport record, const std::string& python, const fs::path& folder) {
  const ScratchFolder scratch;
  const fs::path script = scratch.path() / "repro.py";
  record.script = {};
  ScriptTrial trial = runSeveral(record, python, script);
  if (const fs::path model = scratch.path() / "model.onnx"; !folder.empty() && fs::exists(model))
    filesOf(folder).offer(model.filename(), readFile(model, INT32_MAX));
  // A stray write may go unnoticed, or leave the allocator waiting on a lock that it spoilt. A
  // stray read may meet the right values, in a copy that was freed.
  const bool mayBeStray = (record.finding.kind == FindingKind::crash || record.finding.worst) &&
                          record.finding.backend == "cpu" && !record.overwrote();
  if (trial.failsEachTime() || !mayBeStray) return trial;
  record.script.needsGuardPages = true;
  const ScriptTrial guarded = runSeveral(record, python, script);
  return guarded.failures > trial.failures ? guarded : trial;
}

ScriptTrial tryScript(const BugReport& record, const fs::path& folder, const Options& options) {
  if (record.finding.isEmulated()) return {Result::needsGpu};
  const python::Installed* backend = options.findPython(record.finding.backend);
  if (backend == nullptr && !record.backend().isLinked) return {};
  static const std::optional<std::string> matching = matchingPython();
  const std::optional<std::string> python = backend != nullptr ? backend->spec.python : matching;
  return python ? runScript(record, *python, folder) : ScriptTrial{Result::noPython};
}

}  // namespace opdrift
