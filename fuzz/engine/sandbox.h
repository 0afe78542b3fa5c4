// Checks programs in a child process, so that a crash or a hang is a verdict like any other.
// The parent never starts CUDA or a backward pass, which is what makes forking safe.
#pragma once

#include <functional>

#include "fuzz/engine/channel.h"
#include "fuzz/engine/check.h"

namespace opdrift {

inline constexpr Index kMemoryLimitMb = 4096;

class Sandbox {
 public:
  // Throws BadInput if a backend is not usable.
  explicit Sandbox(Options options);
  ~Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  // The verdict has no runs.
  Verdict check(const Graph& graph, CheckOptions checkOptions = {});
  // Called at each check, and now and then during a long one.
  void whileWaiting(std::function<void()> callback) { whileWaiting_ = std::move(callback); }
  // The next check gets a fresh process.
  void restart() { channel_.reset(); }

  const std::string& description() const { return description_; }
  // As signatures name them.
  const std::vector<std::string>& backends() const { return backends_; }
  // How many there are, if a real GPU is among the backends.
  int cudaDevices() const { return cudaDevices_; }
  const std::string& whyNoKernelNames() const { return whyNoKernelNames_; }
  const Options& options() const { return options_; }
  const KnownIssues& known() const { return known_; }
  // Of the last check alone.
  const Statistics& statistics() const { return statistics_; }
  // With Options::recordsCalls: the ATen operators that ran in the last check.
  const std::vector<std::string>& calledOperators() const { return calledOperators_; }
  // With Options::keepsKernelCoverage: the emulator's flags, over all checks.
  std::span<const std::uint8_t> blocksReached() const { return blocksReached_; }

 private:
  static constexpr int kTriesAfterKill = 3;

  void start(int triesLeft = kTriesAfterKill);
  int awaitEnd();
  // Nothing once a reply is there, or else why none will come.
  std::optional<Ending> awaitReply(double hangSeconds, bool limitsMemory) const;
  // Waits for the child's verdict. Nothing if it was killed from outside and `mayRetry`.
  std::optional<Verdict> awaitVerdict(const Graph& graph, double hangSeconds, bool mayRetry);
  Verdict died(const Graph& graph, ValueId node, Phase phase, Ending ending);

  Options options_;
  KnownIssues known_;
  // These two are in memory that the child shares.
  Progress* progress_;
  std::span<std::uint8_t> blocksReached_;
  std::optional<Channel> channel_;
  std::string description_;
  std::vector<std::string> backends_;
  std::string whyNoKernelNames_;
  int cudaDevices_ = 0;
  Statistics statistics_;
  std::vector<std::string> calledOperators_;
  std::function<void()> whileWaiting_ = [] {};
};

}  // namespace opdrift
