// Has a compiler run several programs at once, and keeps each one's share of the results.

#include "core/graph/batch.h"

#include <algorithm>

#include "core/generate/reseed.h"
#include "core/ir/print.h"
#include "fuzz/engine/harness.h"

namespace opdrift {

int Harness::batchSize() const {
  int most = 1;
  for (const auto& backend : backends_) most = std::max(most, backend->info().batchSize);
  return syncMode_ == SyncMode::together ? most : 1;
}

BatchOutcome Harness::runBatch(std::span<const Graph> graphs) {
  BatchOutcome outcome{.isFaulty = std::vector<bool>(graphs.size())};
  for (const auto& backend : backends_) {
    if (!outcome.failure && backend->info().batchSize >= std::ssize(graphs))
      runBatchOn(*backend, graphs, outcome);
  }
  return outcome;
}

void Harness::runBatchOn(Backend& backend, std::span<const Graph> graphs, BatchOutcome& outcome) {
  std::vector<std::map<std::string, Trace>> runs(graphs.size());
  backend.forgetCompilation();
  for (int round = 0; round < rounds(); ++round) {
    statistics_.time.enter(Stage::run);
    std::vector<Graph> members;
    members.reserve(graphs.size());
    for (const Graph& graph : graphs)
      members.push_back(round == 0 ? graph : reseeded(graph, round).value_or(graph));
    const Graph batch = batchOf(members);
    const Trace whole =
        backend.start(batch, startingTrace(batch.program()), SyncMode::together, progress_)();
    outcome.failure = whole.failure;
    if (outcome.failure) return;
    std::vector<Trace> traces = unbatch(whole, members);
    for (std::size_t k = 0; k < members.size(); ++k) {
      if (outcome.isFaulty[k]) continue;
      const Program& program = members[k].program();
      Run run{backend.info(), std::move(traces[k])};
      Statistics uncounted;
      outcome.isFaulty[k] =
          !judge_.findingsAlone(members[k], run, startingTrace(program), uncounted).empty();
      runs[k].emplace(print(program), std::move(run.trace));
    }
  }
  for (std::size_t k = 0; k < graphs.size(); ++k) {
    if (outcome.isFaulty[k]) continue;
    for (auto& [text, trace] : runs[k]) batchedRuns_[{&backend, text}] = std::move(trace);
  }
}

std::function<Trace()> Harness::takeBatchedRun(const Graph& graph, const Backend& backend) {
  if (batchedRuns_.empty()) return nullptr;
  auto found = batchedRuns_.extract({&backend, print(graph.program())});
  if (found.empty()) return nullptr;
  return [trace = std::move(found.mapped())] { return trace; };
}

}  // namespace opdrift
