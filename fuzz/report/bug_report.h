// All that is known of one fault. finding.json holds it, and every other file is written from it.
#pragma once

#include "core/backends/info.h"
#include "core/reduce/trigger.h"
#include "fuzz/report/script_trial.h"
#include "oracles/known/issues.h"

namespace opdrift {

// Another reduced program that shows what is taken for the same fault.
struct Variant {
  std::string signature;
  std::string program;
  Trigger trigger;
};

enum class Status : std::uint8_t { fresh, baseline, known };
inline constexpr std::array<std::string_view, 3> kStatusNames{"new", "baseline", "known"};

// From what most deserves attention to what least does.
enum class Severity : std::uint8_t {
  wrongOnOrdinaryInput,
  wrongOnUnusualInput,
  crash,
  error,
  onInvalidInput
};
inline constexpr std::array<std::string_view, 5> kSeverityNames{
    "wrong values on ordinary input", "wrong values on unusual input",
    "crash or hang on valid input", "error or leak on valid input", "failure on invalid input"};

struct BugReport {
  std::string name;  // Of its folder.
  std::string key;
  Finding finding;  // On `program`.
  std::string program;
  std::string original;
  Trigger trigger;
  std::vector<Variant> variants;
  // The keys of findings that a call made inside the node gives on its own.
  std::vector<std::string> innerKeys;

  int reproduced = 0;
  int attempts = 0;
  bool isMinimal = false;
  double reductionSeconds = 0;
  ScriptTrial script;

  std::string knownCause;
  std::string upstream;
  std::vector<std::pair<std::string, std::string>> environment;
  std::vector<std::string> command;  // Of the backend `command`.
  std::string bisection;             // The section of issue.md that `opdrift bisect` wrote.
  bool isUnwritten = false;  // The wrong value was seen to change with what new memory holds.

  // The run's backends in Python, and what it takes to start the finding's own again.
  std::vector<BackendInfo> pythons;
  std::string backendFile;
  std::vector<std::string> imports;
  // A compiling backend's own part of repro.py.
  std::string compilingLines;
  std::string runningLines;
  // The same program with the values that show it, if only a second run of what was compiled does.
  std::string otherValues;
  // The whole script of a folder that does not store those lines.
  std::string earlierScript;
  bool isInBaseline = false;  // The campaign of --baseline holds it.
  Severity severity = {};     // A report store works it out.

  bool isKnown() const { return !finding.known.empty(); }
  Status status() const {
    if (isKnown()) return Status::known;
    return isInBaseline ? Status::baseline : Status::fresh;
  }
  bool isNew() const { return status() == Status::fresh; }
  std::string_view statusName() const { return kStatusNames[static_cast<std::size_t>(status())]; }
  std::string_view severityName() const {
    return kSeverityNames[static_cast<std::size_t>(severity)];
  }
  bool isGeneric(const Graph& graph) const {
    return finding.node >= 0 && graph[finding.node].isGeneric();
  }
  bool hasCppScript() const;
  bool overran() const;
  bool overwrote() const;  // An operand.
  // It overran, or the emulator saw a stray read or write.
  bool strayed() const;
  Graph graph() const;
  // Which calls of its operator may show it, as far as was learnt. With `andAsLarge`, only those
  // that are not much smaller than the reduced one.
  Condition when(bool andAsLarge = false) const;
  BackendInfo backend() const { return backend(finding.backend); }
  BackendInfo backend(std::string_view name) const;
};

Severity severityOf(const BugReport& record);

// The issue that covers a finding on a stored program, as far as that can be told without a run.
const KnownIssue* matchStored(const KnownIssues& known, Finding finding, const Graph& graph);

nlohmann::json toJson(const BugReport& record);
BugReport reportFromJson(const nlohmann::json& json);

}  // namespace opdrift
