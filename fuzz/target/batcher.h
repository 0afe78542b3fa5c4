// Draws programs ahead of libFuzzer, so that a compiler can take many in one compilation.
#pragma once

#include <deque>

#include "fuzz/engine/harness.h"
#include "fuzz/target/failure_odds.h"

namespace opdrift {

class Batcher {
 public:
  // Each call gives another mutant.
  using Draw = std::function<std::string()>;
  // The graph of a mutant, or null if it may not run in a batch.
  using Admit = std::function<std::shared_ptr<const Graph>(std::string_view)>;

  explicit Batcher(Harness& harness) : harness_(harness), odds_(harness.known()) {}

  // The next input, unless it is time to refill.
  std::optional<std::string> next(std::size_t maxSize);
  // Draws at least one program, and runs a batch if one fills up. A batch is a program, of at most
  // `maxSize`.
  void refill(const Draw& drawLone, const Draw& drawMember, const Admit& admit,
              std::size_t maxSize);
  // Takes the verdict on the input that came last.
  void note(const Graph& graph, const Verdict& verdict);
  const FailureOdds& odds() const { return odds_; }

 private:
  struct Input {
    std::string text;
    // Shared by a batch that had a fault and by the members that may be its cause. The batch is an
    // input itself if none of them shows a fault alone.
    std::shared_ptr<bool> isFaultShown;
    bool isBatch = false;
  };

  void run(std::span<const Graph> members);
  // After a refusal that cost no compilation. If it names no node, each half is tried.
  void runWithout(ValueId refused, std::span<const Graph> members);

  Harness& harness_;
  std::vector<std::vector<Graph>> filling_;  // Programs that wait for more of their kind.
  std::deque<Input> waiting_;
  std::shared_ptr<bool> isLastFaultShown_;
  FailureOdds odds_;
  // It starts small, so that a short run compiles little that it has no time to judge.
  int size_ = 1;
};

}  // namespace opdrift
