// All that is known of one fault. finding.json holds it, and every other file is written from it.
#pragma once

#include "core/emit/target.h"
#include "core/reduce/trigger.h"
#include "oracles/known.h"

namespace opdrift {

inline constexpr std::string_view kScriptPassed =
    "repro.py was run and passed, so it does not show the fault here.";
inline constexpr std::string_view kScriptNeedsGuardPages =
    "repro.py was run, and fails as it should once it has set up guard pages.";

// Another reduced program that shows what is taken for the same fault.
struct Variant {
  std::string signature;
  std::string program;
  Trigger trigger;
};

struct Case {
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
  std::string script;  // What happened when repro.py was run. Empty until that is settled.

  std::string knownCause;
  std::string upstream;
  std::vector<std::pair<std::string, std::string>> environment;
  std::vector<std::string> command;  // Of the backend `command`.
  std::string bisection;             // The section of issue.md that `opdrift bisect` wrote.

  bool isKnown() const { return !finding.known.empty(); }
  bool overran() const;
  // It overran, or the emulator saw a stray read or write.
  bool strayed() const;
  Graph graph() const;
  // Nothing for the linked LibTorch.
  std::optional<Target> target() const;
};

// The issue that covers a finding on a stored program, as far as that can be told without a run.
const KnownIssue* matchStored(const KnownIssues& known, const Finding& finding, const Graph& graph);

nlohmann::json toJson(const Case& record);
Case caseFromJson(const nlohmann::json& json);

}  // namespace opdrift
