#include "fuzz/campaign/pool.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <random>
#include <thread>

#include "core/ir/parse.h"
#include "fuzz/engine/inputs.h"
#include "fuzz/engine/json_file.h"
#include "fuzz/engine/sandbox.h"

namespace opdrift {
namespace {

constexpr int kMaxFailedStarts = 3;
constexpr int kMaxDefaultJobs = 8;
constexpr std::chrono::milliseconds kGrace(2000);

Statistics statisticsIn(const fs::path& path) {
  return fs::exists(path) ? readJson(path, statisticsFromJson) : Statistics{};
}

bool parses(const std::string& text) {
  try {
    return !parse(text).empty();
  } catch (const BadInput&) {
    return false;
  }
}

// Each CUDA worker holds a context of its own, so a large host would run out of device memory.
int defaultJobs() {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof(cores), &cores);
  return std::clamp(CPU_COUNT(&cores), 1, kMaxDefaultJobs);
}

}  // namespace

Pool::Pool(CampaignFolder folder, CampaignSettings settings, const Options& options,
           int cudaDevices, std::function<void(const PendingFinding&)> onPendingFinding)
    : folder_(std::move(folder)),
      settings_(std::move(settings)),
      arguments_(options.arguments),
      backends_(options.backends),
      cudaDevices_(cudaDevices),
      isGiant_(options.generator.isGiant()),
      onPendingFinding_(std::move(onPendingFinding)),
      workers_(settings_.jobs > 0 ? settings_.jobs : std::max(defaultJobs(), cudaDevices)),
      seed_(settings_.seed ? *settings_.seed : std::random_device()()) {
  if (backends_.empty() && cudaDevices > 0) backends_ = {"cpu", "cuda"};
  for (const fs::path& path : ownEntriesOf(folder_.statistics())) {
    earlier_.add(statisticsIn(path));
    starts_ = std::max<Index>(starts_, std::strtoll(path.filename().c_str(), nullptr, 10));
  }
  for (const fs::path& path : entriesOf(folder_.slots())) {
    if (!InFlightProgram::isOne(path)) continue;
    InFlightProgram inFlight(path);
    salvage(inFlight);
    // A worker of the last run that is not quite dead yet must not share this file with a new one.
    fs::remove(path);
  }
  sweepCorpus();
  for (int number = 0; number < size(); ++number)
    workers_[number].inFlight = std::make_unique<InFlightProgram>(folder_.inFlight(number));
}

void Pool::start(int number) {
  Worker& worker = workers_[number];
  worker.statistics = folder_.statistics() / strCat(++starts_, ".json");
  std::vector<std::string> command{fuzzTarget().string()};
  command.insert(command.end(), arguments_.begin(), arguments_.end());
  // A worker that crashes often would otherwise do little but replay.
  const double replaySeconds =
      std::clamp(settings_.seconds > 0 ? settings_.seconds / 4 : HUGE_VAL, 1.0, 30.0) /
      (hasBuried_ ? 8 : 1);
  std::vector<std::string> backends = backends_;
  if (cudaDevices_ > 0)
    std::ranges::replace(backends, "cuda", strCat("cuda:", number % cudaDevices_));
  if (!backends.empty()) command.push_back("--backends=" + join(backends, ","));
  command.insert(
      command.end(),
      {"--stats=" + worker.statistics.string(), "--campaign=" + folder_.root.string(),
       strCat("--worker=", number), strCat("--replay-seconds=", replaySeconds), "-prefer_small=0",
       strCat("-seed=", mix(mix(seed_) + starts_) % INT32_MAX + 1),
       strCat("-rss_limit_mb=", isGiant_ ? 0 : kMemoryLimitMb), "-verbosity=0", "-handle_xfsz=0",
       "-exact_artifact_path=/dev/null", fs::absolute(folder_.corpus()).string()});
  for (const std::string& corpus : settings_.corpora)
    command.push_back(fs::absolute(corpus).string());
  const int log = open(folder_.log(number).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (log < 0)
    refuse("cannot write ", printable(folder_.log(number).string()), ": ", std::strerror(errno));
  worker.process = std::make_unique<Process>(command, log);
  close(log);
}

void Pool::salvage(InFlightProgram& inFlight) {
  if (const std::optional<PendingFinding> pending = inFlight.leftover()) {
    savePendingFinding(folder_, *pending);
    onPendingFinding_(*pending);
  }
  inFlight.clear();
}

// A worker that loses its GPU hands the finding over itself. Its successor must avoid that call
// even if the finding has to wait minutes for its reduction.
void Pool::announceHandedOver() const {
  for (const fs::path& path : ownEntriesOf(folder_.inbox())) {
    const PendingFinding pending = loadPendingFinding(path);
    if (pending.finding && pending.finding->isFatal()) onPendingFinding_(pending);
  }
}

// libFuzzer writes its entries in place, so a kill or a full disk can leave one cut off. A user's
// edit may look the same, so it is only moved.
void Pool::sweepCorpus() const {
  for (const fs::path& path : entriesOf(folder_.corpus())) {
    if (!isNamedByHash(path)) continue;
    try {
      const std::string text = readFile(path);
      const bool isOurs =
          text.starts_with("opdrift") || std::string_view("opdrift").starts_with(text);
      if (!isOurs || text.ends_with("end\n") || parses(text)) continue;
      writeFile(folder_.cutOff() / strCat(path.filename().string(), '-', hashOf(text)), text);
      fs::remove(path);
    } catch (const BadInput&) {
      continue;  // A running worker has replaced it.
    }
  }
}

void Pool::reap(int number) {
  Worker& worker = workers_[number];
  const std::optional<int> status = worker.process->poll();
  worker.process.reset();
  hasBuried_ = true;
  finished_.add(statisticsIn(std::exchange(worker.statistics, {})));
  const bool wasKilled = !status || wasKilledFromOutside(*status);
  const bool failedToStart = !worker.inFlight->hasRun() && !wasKilled && status != 0;
  salvage(*worker.inFlight);
  if (status != 0) {
    announceHandedOver();
    sweepCorpus();
  }
  worker.failedStarts = failedToStart ? worker.failedStarts + 1 : 0;
  if (worker.failedStarts >= kMaxFailedStarts) {
    // If the disk is the cause, this says so.
    writeFile(folder_.log(number), readFile(folder_.log(number)) + "\nGave up on this worker.\n");
    refuse("fuzz_ops ", describeDeath(*status), " before it ran a program; see ",
           printable(folder_.log(number).string()));
  }
}

void Pool::keepRunning() {
  for (int number = 0; number < size(); ++number) {
    if (workers_[number].process && workers_[number].process->poll()) reap(number);
    if (!workers_[number].process) start(number);
  }
}

void Pool::stop() {
  for (Worker& worker : workers_) worker.inFlight->askToStop();
  const auto deadline = std::chrono::steady_clock::now() + kGrace;
  for (int number = 0; number < size(); ++number) {
    if (!workers_[number].process) continue;
    while (!workers_[number].process->poll() && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    reap(number);
  }
  sweepCorpus();
  for (int number = 0; number < size(); ++number) fs::remove(folder_.inFlight(number));
}

bool Pool::hasBegun() const {
  return hasBuried_ ||
         std::ranges::any_of(workers_, [](const Worker& w) { return w.inFlight->isFuzzing(); });
}

Statistics Pool::statistics() const {
  Statistics total = earlier_;
  total.add(statisticsOfThisRun());
  return total;
}

Statistics Pool::statisticsOfThisRun() const {
  Statistics total = finished_;
  for (const Worker& worker : workers_) total.add(statisticsIn(worker.statistics));
  return total;
}

}  // namespace opdrift
