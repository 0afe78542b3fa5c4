// One process of fuzz_ops, from its first input to its closing summary.
#pragma once

#include <chrono>
#include <fstream>

#include "fuzz/engine/check.h"
#include "fuzz/engine/unchecked.h"
#include "fuzz/target/batcher.h"
#include "fuzz/target/campaign_worker.h"
#include "fuzz/target/command_line.h"
#include "fuzz/target/fork_tally.h"
#include "fuzz/target/mutator.h"
#include "fuzz/target/replay_budget.h"

namespace opdrift {

class Session {
 public:
  explicit Session(const CommandLine& line);

  // Aborts on a new finding, except in a campaign.
  void test(std::string_view bytes);
  // As the process exits. A status of 0 becomes another if something was not checked.
  void finish(int exitStatus);

  bool batches() const { return harness_.batchSize() > 1; }
  // The input to test next.
  std::string mutate(std::string_view bytes, std::size_t maxSize, unsigned seed);

 private:
  using Clock = std::chrono::steady_clock;

  Stopwatch& time() { return harness_.statistics().time; }
  std::string nextOfBatches(std::string_view bytes, std::size_t maxSize, unsigned seed);
  std::optional<Mutator> cautiousMutator() const;
  std::shared_ptr<const Graph> graphForBatch(std::string_view mutant);
  bool wasOftenMet(const KnownIssue& issue);
  bool tellsNothingNew(std::string_view mutant);
  bool isLikelyKnownCrash(std::string_view mutant);
  std::shared_ptr<const Graph> decodeOrCount(std::string_view bytes);
  void judgeFile(const Graph& graph, std::string_view text);
  // Returns the first step's verdict.
  Verdict judgeEachStep(const Graph& graph, std::string_view text);
  Verdict judge(const Graph& graph, std::string_view text, Round round,
                const std::function<Verdict()>& run);

  void report(const Verdict& verdict, const Graph& graph, std::string_view training);
  void locateDeviceError(Verdict& verdict, const Graph& graph, std::string_view text);
  void handOver(const Verdict& verdict, const Graph& graph, std::string_view training);
  void keepInTouch();
  std::string status();
  void saveStatistics();

  Options options_;
  Progress progress_;
  Harness harness_;
  Mutator mutator_;
  std::optional<Batcher> batcher_;
  std::optional<CampaignWorker> worker_;
  std::optional<ReplayBudget> replayBudget_;
  std::optional<ForkTally> forkTally_;
  std::vector<std::string> files_;
  Gaps gapsInFiles_;
  bool onlyTends_;
  std::string lastDeadEnd_;  // A program that a compiler refused, or had a fault in.
  bool isLayer_ = false;
  std::ofstream record_;
  Index programsInPython_ = 0;
  bool armed_ = false;
  Clock::time_point started_ = Clock::now();
  Clock::time_point lastStatus_ = started_;
};

}  // namespace opdrift
