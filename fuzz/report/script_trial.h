// What happened when a report's repro.py was run.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace opdrift {

struct ScriptTrial {
  enum class Outcome : std::uint8_t {
    untried,
    needsGpu,
    noPython,
    noCuda,
    passes,
    fails,
    timesOut,
    failsOtherwise,
  };

  Outcome outcome = Outcome::untried;
  bool needsGuardPages = false;
  bool diesOfSignal = false;
  int failures = 0;
  int runs = 0;
  std::string lastLine;  // Of one that fails for another reason.

  bool failsEachTime() const { return outcome == Outcome::fails && failures == runs; }
  // Empty while it is untried.
  std::string sentence() const;
};

nlohmann::json toJson(const ScriptTrial& trial);
// From a whole finding.json.
ScriptTrial scriptTrialIn(const nlohmann::json& finding);

}  // namespace opdrift
