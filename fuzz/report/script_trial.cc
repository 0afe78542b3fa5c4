#include "fuzz/report/script_trial.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/text.h"

namespace opdrift {

using Outcome = ScriptTrial::Outcome;

NLOHMANN_JSON_SERIALIZE_ENUM(Outcome, {{Outcome::untried, "untried"},
                                       {Outcome::needsGpu, "needs_gpu"},
                                       {Outcome::noPython, "no_python"},
                                       {Outcome::noCuda, "no_cuda"},
                                       {Outcome::passes, "passes"},
                                       {Outcome::fails, "fails"},
                                       {Outcome::timesOut, "times_out"},
                                       {Outcome::failsOtherwise, "fails_otherwise"}})

std::string ScriptTrial::sentence() const {
  switch (outcome) {
    case Outcome::untried:
      return {};
    case Outcome::needsGpu:
      return "repro.py is for a real GPU, and has not been run on one.";
    case Outcome::noPython:
      return "repro.py was not run: no Python with this torch release was found.";
    case Outcome::noCuda:
      return "repro.py was not run: the Python at hand has a torch without CUDA.";
    case Outcome::passes:
      return "repro.py was run and passed, so it does not show the fault here.";
    case Outcome::timesOut:
      return "repro.py was run, and did not end in time.";
    case Outcome::failsOtherwise:
      return "repro.py was run and failed for another reason: " + quote(lastLine);
    case Outcome::fails:
      break;
  }
  return strCat(
      "repro.py was run, and fails ",
      failsEachTime() ? "as it should" : strCat("in only ", failures, " of ", runs, " runs"),
      needsGuardPages ? " once it has set up guard pages." : ".");
}

nlohmann::json toJson(const ScriptTrial& trial) {
  return {{"outcome", trial.outcome},     {"guard_pages", trial.needsGuardPages},
          {"signal", trial.diesOfSignal}, {"failures", trial.failures},
          {"runs", trial.runs},           {"last_line", trial.lastLine}};
}

ScriptTrial scriptTrialIn(const nlohmann::json& finding) {
  if (const auto trial = finding.find("script_trial"); trial != finding.end()) {
    return {trial->at("outcome"),  trial->at("guard_pages"), trial->at("signal"),
            trial->at("failures"), trial->at("runs"),        trial->at("last_line")};
  }
  // Release 1 kept only its sentence. Any other is tried again.
  const std::string sentence = finding.at("script");
  if (!sentence.starts_with("repro.py was run, and fails as it should")) return {};
  return {Outcome::fails, sentence.ends_with("guard pages."), false, 1, 1};
}

}  // namespace opdrift
