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
  if (!libtorch::isLinked()) return {};
  if (backendFor(options, {}) != "torch" && backendFor(options, {}) != "torch:cpu") return {};
  options.backends = {"cpu"};
  options.usesBuiltInIssues = false;
  Triager triager(options);
  const std::optional<Finding> seen = triager.sight(graph);
  return seen && seen->kind == FindingKind::crash ? triager.investigate(graph, seen) : std::nullopt;
}

void tryScriptIn(const BugReport& record, Attempt& attempt) {
  using Outcome = ScriptTrial::Outcome;
  const ScriptTrial run = runScript(record, attempt.python);
  if (run.outcome == Outcome::fails) {
    attempt.result = Attempt::Result::fails;
    attempt.words = "fails: " + run.sentence();
  } else if (run.outcome != Outcome::passes || !record.script.failsEachTime()) {
    attempt.result = Attempt::Result::unknown;
    attempt.words =
        run.outcome == Outcome::passes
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
  Attempt attempt{python, strCat(releaseIn(options.pythons[0].version())), join(versions, ", ")};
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
    attempt.result = Attempt::Result::fails;
    attempt.words = "fails with " + wanted->signature();
  } else if (other != verdict.findings.end()) {
    attempt.words = "cannot tell: it fails in another way, with " + other->signature();
  } else if (!gaps.empty() && (!seeksError || !(verdict.skipped + verdict.unsupported).empty())) {
    attempt.words = "cannot tell: " + gaps.front();
  } else {
    attempt.result = Attempt::Result::passes;
    attempt.hasOtherFault = !verdict.findings.empty();
    attempt.words = verdict.findings.empty()
                        ? "passes"
                        : "passes, but has another fault, " + verdict.findings.front().signature();
  }
  return attempt;
}

std::string conclusionOf(const std::vector<Attempt>& attempts) {
  using Result = Attempt::Result;
  const auto bad = std::ranges::find(attempts, Result::fails, &Attempt::result);
  const Index unknown = std::ranges::count(attempts, Result::unknown, &Attempt::result);
  if (bad == attempts.end()) {
    return unknown == 0 ? "None of these fails."
                        : strCat("None is shown to fail, but ", unknown, " of ", attempts.size(),
                                 " could not be checked.");
  }
  std::string good;
  std::string fixed;
  std::string caveats;
  for (auto attempt = attempts.begin(); attempt != attempts.end(); ++attempt) {
    if (attempt->result == Result::fails) fixed.clear();
    if (attempt->result != Result::passes) continue;
    if (attempt->hasOtherFault)
      caveats += strCat(" On ", attempt->versions, " this program has another fault.");
    if (attempt < bad) good = attempt->versions;
    if (attempt > bad && fixed.empty()) fixed = attempt->versions;
  }
  // A release is the first bad one only if the one before it was seen to be good.
  const bool isFirst = bad != attempts.begin() && bad[-1].result == Result::passes;
  return strCat("Last good: ", good.empty() ? "none of these" : good,
                isFirst ? ". First bad: " : ". Oldest seen to fail: ", bad->versions, '.',
                fixed.empty() ? "" : strCat(" Good again: ", fixed, '.'), caveats);
}

// issue.md may hold the user's edits, so only this section of it is touched.
void noteInFolder(BugReport record, const fs::path& folder, const std::vector<Attempt>& attempts) {
  std::string section = strCat("### Releases\n\n", conclusionOf(attempts), "\n\n");
  for (const Attempt& attempt : attempts) {
    if (!attempt.release.empty())
      section += strCat("- ", attempt.versions, ": ", attempt.words, '\n');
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
  std::vector<Attempt> attempts;
  attempts.reserve(pythons.size());
  for (const std::string& python : pythons) {
    try {
      Attempt& attempt = attempts.emplace_back(tryIn(python, graph, record, options));
      if (scripted && attempt.result != Attempt::Result::fails) tryScriptIn(*scripted, attempt);
    } catch (const BadInput& error) {
      attempts.push_back(
          {python, "", "unknown", Attempt::Result::unknown, strCat("cannot tell: ", error.what())});
    }
  }
  std::ranges::stable_sort(attempts, {},
                           [](const Attempt& attempt) { return parseRelease(attempt.release); });
  for (const Attempt& attempt : attempts)
    std::cout << std::left << std::setw(14) << attempt.versions << ' ' << printable(attempt.words)
              << " (" << printable(attempt.python) << ")\n";
  std::cout << conclusionOf(attempts) << '\n';
  if (record) noteInFolder(*record, folder, attempts);
  const auto some = [&](Attempt::Result result) {
    return std::ranges::count(attempts, result, &Attempt::result) > 0;
  };
  if (some(Attempt::Result::fails)) return kFoundSomething;
  return some(Attempt::Result::unknown) ? kUnchecked : kNothingNew;
}

}  // namespace opdrift
