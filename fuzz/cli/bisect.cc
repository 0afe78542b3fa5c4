// opdrift bisect.

#include <algorithm>
#include <iomanip>
#include <iostream>

#include "fuzz/cli/commands.h"
#include "fuzz/engine/json_file.h"
#include "fuzz/engine/log.h"
#include "fuzz/report/report_folder.h"
#include "fuzz/triage/triager.h"
#include "fuzz/triage/try_script.h"

namespace opdrift {
namespace {

struct Attempt {
  enum class Result : std::uint8_t { passes, fails, unknown };

  std::string python;
  std::string release;
  std::string versions;
  Result result = Result::unknown;
  std::string words;
  bool hasOtherFault = false;
};

// The linked LibTorch has no other releases, so its findings are tried through the bindings.
std::string backendFor(const Options& options, const std::optional<BugReport>& record) {
  require(options.backends.size() <= 1, "bisect takes one backend");
  std::string backend = record ? record->finding.backend : "torch";
  if (record && !record->backendFile.empty())
    backend.replace(0, backend.find(':'), record->backendFile);
  if (!options.backends.empty()) backend = options.backends.front();
  const std::optional<python::Spec> spec = python::parseSpec(backend);
  require(!spec || spec->python.empty(),
          "bisect takes its Pythons from --python, so leave out the '@'");
  return spec ? backend : "torch:" + backend;
}

// A fault of the linked LibTorch has other words in Python.
bool isWanted(const Finding& finding, const std::optional<BugReport>& record) {
  if (!record) return true;
  const Finding& wanted = record->finding;
  return finding.backend == wanted.backend ? hasSameSymptom(finding, wanted)
                                           : finding.kind == wanted.kind;
}

// Python has neither our guard pages nor our filling of new memory, so only the script can tell.
bool needsScript(const BugReport& record) {
  return record.backend().isLinked && (record.finding.kind == FindingKind::crash ||
                                       record.isUnwritten || record.script.needsGuardPages);
}

// For a bare program: its crash in the linked LibTorch, if it has one.
std::optional<BugReport> linkedCrash(const Graph& graph, Options options) {
  if (backendFor(options, {}) != "torch" && backendFor(options, {}) != "torch:cpu") return {};
  options.backends = {"cpu"};
  options.usesBuiltInIssues = false;
  Triager triager(options);
  const std::optional<Finding> seen = triager.sight(graph);
  return seen && seen->kind == FindingKind::crash ? triager.investigate(graph, seen) : std::nullopt;
}

void tryScriptIn(const BugReport& record, Attempt& trial) {
  using Outcome = ScriptTrial::Outcome;
  const ScriptTrial run = runScript(record, trial.python);
  if (run.outcome == Outcome::fails) {
    trial.result = Attempt::Result::fails;
    trial.words = "fails: " + run.sentence();
  } else if (run.outcome != Outcome::passes || !record.script.failsEachTime()) {
    trial.result = Attempt::Result::unknown;
    trial.words = run.outcome == Outcome::passes
                      ? "cannot tell: repro.py passes, but is not known to show the fault anywhere"
                      : "cannot tell: " + run.sentence();
  }
}

Attempt tryIn(const std::string& python, const Graph& graph, const std::optional<BugReport>& record,
              Options options) {
  options.backends = {strCat(backendFor(options, record), '@', python)};
  options.usesBuiltInIssues = false;
  if (record && options.command.empty()) options.command = record->command;
  if (record && options.imports.empty()) options.imports = record->imports;
  options.settle();
  options.generator = {};
  std::vector<std::string> versions;
  for (const auto& [module, version] : options.pythons[0].offers.versions)
    versions.push_back(strCat(module, ' ', releaseIn(version)));
  Attempt trial{python, strCat(releaseIn(options.pythons[0].version())), join(versions, ", ")};
  Sandbox sandbox(options);
  const Verdict verdict =
      sandbox.check(graph, {.narrows = false,
                            .exits = true,
                            .triesOtherValues = !record || !record->otherValues.empty()});
  const Gaps gaps = gapsInProgram(graph, verdict, sandbox.statistics(), sandbox.backends());
  const auto wanted =
      std::ranges::find_if(verdict.findings, [&](const Finding& f) { return isWanted(f, record); });
  // A wrong value does not hide an error, as the run went on past it.
  const bool seeksError = record && record->finding.endsRun();
  const auto other = std::ranges::find_if(
      verdict.findings, [&](const Finding& f) { return f.endsRun() || !seeksError; });
  if (wanted != verdict.findings.end()) {
    trial.result = Attempt::Result::fails;
    trial.words = "fails with " + wanted->signature();
  } else if (other != verdict.findings.end()) {
    trial.words = "cannot tell: it fails in another way, with " + other->signature();
  } else if (!gaps.empty() && (!seeksError || !(verdict.skipped + verdict.unsupported).empty())) {
    trial.words = "cannot tell: " + gaps.front();
  } else {
    trial.result = Attempt::Result::passes;
    trial.hasOtherFault = !verdict.findings.empty();
    trial.words = verdict.findings.empty()
                      ? "passes"
                      : "passes, but has another fault, " + verdict.findings.front().signature();
  }
  return trial;
}

std::string conclusionOf(const std::vector<Attempt>& trials) {
  using Result = Attempt::Result;
  const auto bad = std::ranges::find(trials, Result::fails, &Attempt::result);
  const Index unknown = std::ranges::count(trials, Result::unknown, &Attempt::result);
  if (bad == trials.end()) {
    return unknown == 0 ? "None of these fails."
                        : strCat("None is shown to fail, but ", unknown, " of ", trials.size(),
                                 " could not be checked.");
  }
  std::string good;
  std::string fixed;
  std::string caveats;
  for (auto trial = trials.begin(); trial != trials.end(); ++trial) {
    if (trial->result == Result::fails) fixed.clear();
    if (trial->result != Result::passes) continue;
    if (trial->hasOtherFault)
      caveats += strCat(" On ", trial->versions, " this program has another fault.");
    if (trial < bad) good = trial->versions;
    if (trial > bad && fixed.empty()) fixed = trial->versions;
  }
  // A release is the first bad one only if the one before it was seen to be good.
  const bool isFirst = bad != trials.begin() && bad[-1].result == Result::passes;
  return strCat("Last good: ", good.empty() ? "none of these" : good,
                isFirst ? ". First bad: " : ". Oldest seen to fail: ", bad->versions, '.',
                fixed.empty() ? "" : strCat(" Good again: ", fixed, '.'), caveats);
}

// issue.md may hold the user's edits, so only this section of it is touched.
void noteInFolder(BugReport record, const fs::path& folder, const std::vector<Attempt>& trials) {
  std::string section = strCat("### Releases\n\n", conclusionOf(trials), "\n\n");
  for (const Attempt& trial : trials) {
    if (!trial.release.empty()) section += strCat("- ", trial.versions, ": ", trial.words, '\n');
  }
  section += '\n';
  const std::string old = std::exchange(record.bisection, section);
  OwnedFiles files = filesOf(folder);
  files.replace("finding.json", formatJson(toJson(record)));
  if (!fs::exists(folder / "issue.md")) return;
  std::string issue = readFile(folder / "issue.md", INT32_MAX);
  if (const std::size_t at = issue.rfind(old); !old.empty() && at != std::string::npos) {
    issue.replace(at, old.size(), section);
  } else {
    issue.insert(std::min(issue.rfind("### Versions"), issue.size()), section);
  }
  if (files.isEdited("issue.md")) return writeFile(folder / "issue.md", issue);
  files.offer("issue.md", issue);
}

}  // namespace

int bisect(const std::string& path, const std::vector<std::string>& pythons,
           const Options& options) {
  const fs::path file(path);
  const bool isPartOfFolder = file.filename() == "program.ops" || file.filename() == "repro.py" ||
                              file.filename() == "finding.json";
  const fs::path folder = isPartOfFolder ? file.parent_path() : file;
  std::optional<BugReport> record;
  if (fs::exists(folder / "finding.json")) record = readReport(folder);
  require(record || !fs::is_directory(file), printable(path),
          " is not a finding's folder: it has no finding.json");
  logInfo(strCat("trying it on the backend ", backendFor(options, record)));
  const Graph graph =
      loadProgram(record ? (folder / "program.ops").string() : path, options.generator);
  std::optional<BugReport> scripted = record ? record : linkedCrash(graph, options);
  if (scripted && !needsScript(*scripted)) scripted.reset();
  if (scripted && scripted->script.outcome == ScriptTrial::Outcome::untried)
    scripted->script = tryScript(*scripted, {}, options);
  std::vector<Attempt> trials;
  trials.reserve(pythons.size());
  for (const std::string& python : pythons) {
    try {
      Attempt& trial = trials.emplace_back(tryIn(python, graph, record, options));
      if (scripted && trial.result != Attempt::Result::fails) tryScriptIn(*scripted, trial);
    } catch (const BadInput& error) {
      trials.push_back(
          {python, "", "unknown", Attempt::Result::unknown, strCat("cannot tell: ", error.what())});
    }
  }
  std::ranges::stable_sort(trials, {},
                           [](const Attempt& trial) { return parseRelease(trial.release); });
  for (const Attempt& trial : trials)
    std::cout << std::left << std::setw(14) << trial.versions << ' ' << printable(trial.words)
              << " (" << printable(trial.python) << ")\n";
  std::cout << conclusionOf(trials) << '\n';
  if (record) noteInFolder(*record, folder, trials);
  const auto some = [&](Attempt::Result result) {
    return std::ranges::count(trials, result, &Attempt::result) > 0;
  };
  if (some(Attempt::Result::fails)) return kFoundSomething;
  return some(Attempt::Result::unknown) ? kUnchecked : kNothingNew;
}

}  // namespace opdrift
