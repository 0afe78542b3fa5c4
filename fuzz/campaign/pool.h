// A campaign's fuzz_ops workers. It restarts those that die, and saves what they leave.
#pragma once

#include <functional>

#include "core/base/process.h"
#include "fuzz/campaign/in_flight_program.h"
#include "fuzz/engine/options.h"

namespace opdrift {

struct CampaignSettings {
  double seconds = 60;
  int jobs = 0;  // 0 for one a core.
  std::optional<unsigned> seed;
  std::string out = "opdrift-out";
  std::vector<std::string> corpora;
  std::string junit;
  std::string baseline;
  double reductionSeconds = 300;  // After the fuzzing. What is left waits for the next run.
};

class Pool {
 public:
  // `onPendingFinding` is told of each program that a worker died on, before it starts again.
  Pool(CampaignFolder folder, CampaignSettings settings, const Options& options, int cudaDevices,
       std::function<void(const PendingFinding&)> onPendingFinding);

  // Starts the workers that are not running. Throws BadInput if one cannot start at all.
  void keepRunning();
  // Asks the workers to stop, and kills those that are stuck.
  void stop();

  int size() const { return static_cast<int>(workers_.size()); }
  // Of this run and the earlier ones in the same folder.
  Statistics statistics() const;
  Statistics statisticsOfThisRun() const;
  // Whether a worker has got past replaying its corpus, or has died.
  bool hasBegun() const;

 private:
  struct Worker {
    std::unique_ptr<InFlightProgram> inFlight;
    std::unique_ptr<Process> process;
    fs::path statistics;
    int failedStarts = 0;
  };

  void start(int number);
  void reap(int number);
  void salvage(InFlightProgram& inFlight);
  void announceHandedOver() const;
  void sweepCorpus() const;

  CampaignFolder folder_;
  CampaignSettings settings_;
  std::vector<std::string> arguments_;
  std::vector<std::string> backends_;
  int cudaDevices_;
  bool isGiant_;
  std::function<void(const PendingFinding&)> onPendingFinding_;
  std::vector<Worker> workers_;
  Statistics earlier_;
  Statistics finished_;
  bool hasBuried_ = false;
  std::uint64_t seed_;
  Index starts_ = 0;
};

}  // namespace opdrift
