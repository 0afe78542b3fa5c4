// The one check of a program, for fuzz_ops and for the sandboxes of opdrift alike.
#pragma once

#include "fuzz/engine/harness.h"

namespace opdrift {

// How far a check goes.
struct CheckOptions {
  double hangSeconds = 0;  // 0 for the option's. The caller watches the clock.
  bool narrows = true;
  bool exits = false;             // Each Python is shut down afterwards, and must end well.
  bool triesOtherValues = false;  // Where compiling is slow.
  bool trains = true;
  // In a sandbox on the CPU: a short overrun gives the same verdict, but costs no new process.
  bool survivesOverruns = false;
};

// A check is a series of runs.
enum class Round : std::uint8_t { first, training, otherValues, exit };

// Makes one round, by calling `run`. A kernel may end the process there, so this is where a caller
// notes which program is in flight.
using AroundRound =
    std::function<Verdict(const Graph& graph, Round round, const std::function<Verdict()>& run)>;

// Runs the program, then its steps of training, then other values, up to the first finding. Returns
// the last round's verdict.
Verdict check(Harness& harness, const Graph& graph, const CheckOptions& options = {},
              const AroundRound& around = {}, const Harness::IsReported& isReported = {});

}  // namespace opdrift
