// opdrift fuzz.

#include <csignal>
#include <iostream>
#include <thread>

#include "core/ir/parse.h"
#include "fuzz/campaign/json_file.h"
#include "fuzz/campaign/steering.h"
#include "fuzz/log.h"
#include "fuzz/report/ledger.h"
#include "fuzz/report/prose.h"
#include "fuzz/report/summary.h"
#include "fuzz/tool/commands.h"
#include "fuzz/tool/display.h"
#include "fuzz/tool/environment.h"
#include "fuzz/tool/investigator.h"
#include "fuzz/tool/script_trial.h"

namespace opdrift {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kPulse(20);
constexpr std::chrono::seconds kSummaryInterval(3);

// The first ends the fuzzing, and the second the reduction too.
std::atomic<int> interrupts = 0;

void catchInterrupts() {
  struct sigaction action{};
  action.sa_handler = [](int /*number*/) { ++interrupts; };
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  // A limit on file size is then an error like a full disk. Workers inherit this.
  std::signal(SIGXFSZ, SIG_IGN);
}

class Campaign {
 public:
  Campaign(const CampaignSettings& settings, const Options& options)
      : options_(options),
        settings_(settings),
        seconds_(settings.seconds),
        investigator_(options, [this] { return pulse(); }),
        folder_(claim(settings.out)),
        steering_(Steering::load(folder_)),
        ledger_(folder_.findings()),
        pool_(folder_, settings, options, investigator_.sandbox().cudaDevices(),
              [this](const Sighting& sighting) { onDeath(sighting); }),
        programsBefore_(pool_.statistics().programs) {}

  int run() {
    display_.event(investigator_.sandbox().description());
    if (overlooksGpu(investigator_.sandbox()))
      logWarning("the GPU is not being tested; " + adviceOnCuda());
    display_.event(cat(programsBefore_ > 0 ? "resuming" : "starting", " in ",
                       printable(folder_.root.string()), ", with ", pool_.size(),
                       pool_.size() == 1 ? " worker" : " workers"));
    ledger_.markKnown(investigator_.sandbox().known());
    publish();
    while (!pulse()) {
      const std::vector<fs::path> inbox = entriesOf(folder_.inbox());
      if (inbox.empty() && !isFuzzing_) break;
      if (inbox.empty()) {
        std::this_thread::sleep_for(kPulse);
      } else {
        triage(inbox.front());
      }
    }
    tryScripts();
    publish();
    display_.clear();
    const OperatorStatistics total = pool_.statistics().total();
    if (pool_.statistics().programs == programsBefore_) {
      logWarning(
          "no program ran, so nothing was checked; give a longer --time, as start-up counts");
    } else if (total.notComparable == total.comparisons) {
      logWarning("no value was comparable, so only crashes could have been found");
    }
    std::cout << closingTable(ledger_.cases(), pool_.statistics(), folder_);
    return ledger_.countNew() > 0 ? kFoundSomething : kNothingNew;
  }

 private:
  double elapsed() const { return std::chrono::duration<double>(Clock::now() - started_).count(); }

  // Supervises. Reduction calls this too, so no thread is needed. Returns whether to give up.
  bool pulse() {
    if (isFuzzing_ && (interrupts > 0 || (seconds_ > 0 && elapsed() >= seconds_))) {
      isFuzzing_ = false;
      pool_.stop();
      if (interrupts > 0)
        display_.event("finishing the reports; Ctrl-C again leaves them for the next run");
    }
    if (elapsed() > settings_.deadline) interrupts = 2;
    if (Clock::now() - lastPulse_ < kPulse) return interrupts > 1;
    lastPulse_ = Clock::now();
    if (isFuzzing_) pool_.keepRunning();
    if (display_.wantsStatus()) display_.status(status());
    if (Clock::now() - lastSummary_ > kSummaryInterval) publish();
    return interrupts > 1;
  }

  std::string status() const {
    const Index programs = pool_.statistics().programs - programsBefore_;
    const Index known = std::ssize(ledger_.cases()) - ledger_.countNew();
    const std::string findings = cat("findings: ", ledger_.countNew(), " new, ", known, " known");
    if (!isFuzzing_) return cat("reducing | ", programs, " programs | ", findings);
    const auto seconds =
        static_cast<Index>(seconds_ > 0 ? std::ceil(seconds_ - elapsed()) : elapsed());
    return cat(seconds / 60, seconds % 60 < 10 ? ":0" : ":", seconds % 60,
               seconds_ > 0 ? " left | " : " so far | ", programs, " programs, ",
               static_cast<Index>(static_cast<double>(programs) / elapsed()), " a second | ",
               findings);
  }

  void onDeath(const Sighting& sighting) {
    if (!sighting.finding) return;
    steering_.noteSighting(*sighting.finding);
    steering_.save(folder_);
  }

  // Each step is on disk before the sighting is let go, so a kill at any point only repeats work.
  void triage(const fs::path& path) {
    const Sighting sighting = loadSighting(path);
    const Graph graph(parseAnySize(sighting.program));
    // Workers must be steered round this program's operator, which reduction may leave behind.
    const std::optional<Finding> seen =
        sighting.finding ? sighting.finding : investigator_.sight(graph);
    if (seen && seen->isFatal()) onDeath({sighting.program, seen});
    if (seen && steering_.explains(*seen, graph) && ledger_.holds(keyOf(*seen))) {
      steering_.noteRepeat(*seen);
    } else if (std::optional<Case> record = investigator_.investigate(graph, seen)) {
      if (interrupts > 1) return;
      const Case kept = *record;
      if (ledger_.add(std::move(*record))) {
        if (!kept.isKnown())
          display_.event(cat("new finding ", kept.finding.signature(), ": ", titleOf(kept)));
        publish();
      }
      if (seen && keyOf(*seen) != kept.key) steering_.noteInvestigation(*seen, std::nullopt);
      steering_.noteInvestigation(kept.finding,
                                  kept.isMinimal ? std::optional(kept.trigger) : std::nullopt);
    }
    steering_.save(folder_);
    fs::remove(path);
  }

  void tryScripts() {
    for (int i = 0; i < ledger_.countNew() && !pulse() && interrupts == 0; ++i) {
      const Case& record = ledger_.cases()[i];
      if (!record.script.empty()) continue;
      std::string outcome = tryScript(
          record, fs::absolute(folder_.findings() / record.name / "repro.py").string(), options_);
      if (outcome.empty()) continue;
      display_.event(cat(record.finding.signature(), ": ", outcome));
      ledger_.setScriptOutcome(i, std::move(outcome));
    }
  }

  void publish() {
    lastSummary_ = Clock::now();
    const Statistics statistics = pool_.statistics();
    if (!options_.statisticsFile.empty())
      writeFile(options_.statisticsFile, formatJson(toJson(statistics)));
    writeSummary(folder_, ledger_.cases(), statistics, investigator_.sandbox().description(),
                 options_.isEmulated());
    if (!settings_.junit.empty()) writeJunit(settings_.junit, ledger_.cases(), statistics);
  }

  const Options& options_;
  const CampaignSettings& settings_;
  double seconds_;
  Display display_;
  Investigator investigator_;
  CampaignFolder folder_;
  Steering steering_;
  Ledger ledger_;
  Pool pool_;
  Index programsBefore_;
  bool isFuzzing_ = true;
  Clock::time_point started_ = Clock::now();
  Clock::time_point lastPulse_;
  Clock::time_point lastSummary_;
};

}  // namespace

int runCampaign(const CampaignSettings& settings, const Options& options) {
  catchInterrupts();
  Campaign campaign(settings, options);
  try {
    return campaign.run();
  } catch (const std::exception& error) {
    refuse(error.what(), ". What was found is kept, and the same --out resumes");
  }
}

}  // namespace opdrift
