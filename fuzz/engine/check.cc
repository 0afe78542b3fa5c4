#include "fuzz/engine/check.h"

#include "core/generate/reseed.h"

namespace opdrift {

Verdict check(Harness& harness, const Graph& graph, const CheckOptions& options,
              const AroundRound& around, const Harness::IsReported& isReported) {
  const auto make = [&](const Graph& program, Round round) {
    const auto run = [&] {
      if (round == Round::exit) return harness.shutDownPythons(program);
      // A fresh process could not locate an error in a step of training, as it has only the text.
      return harness.checkOnce(program, {options.narrows, round == Round::training, isReported});
    };
    return around ? around(program, round, run) : run();
  };
  // So that a fault which needs other values than those it was compiled with shows each time.
  if (options.triesOtherValues) harness.forgetCompilations();
  Verdict verdict = make(graph, Round::first);
  const bool ranToEnd = !verdict.runs.empty() && !verdict.runs.back().trace.failure;
  const auto goOnWith = [&](Graph program, Round round) {
    verdict = make(program, round);
    if (verdict.skipped.empty()) ++harness.statistics().reruns;
    if (!verdict.findings.empty() && !verdict.step) verdict.step = std::move(program);
    verdict.tookOtherValues = verdict.step && round == Round::otherValues;
    // The rounds so far have run, and the statistics count the one that has not.
    verdict.skipped.clear();
  };
  if (options.trains && graph.training() != nullptr) {
    Trainer trainer(graph);
    while (std::optional<Graph> step = harness.nextStep(trainer, verdict))
      goOnWith(std::move(*step), Round::training);
  }
  const int rounds = options.triesOtherValues && ranToEnd ? harness.rounds() : 1;
  for (int round = 1; round < rounds && verdict.findings.empty(); ++round) {
    if (std::optional<Graph> other = reseeded(graph, round))
      goOnWith(std::move(*other), Round::otherValues);
  }
  if (options.exits && verdict.findings.empty())
    verdict.findings = make(graph, Round::exit).findings;
  return verdict;
}

}  // namespace opdrift
