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
#include "fuzz/tool/try_script.h"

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

// Workers get its files as bytes, and could not name one that is no program.
void checkCorpus(const std::string& folder, const Options& options) {
  const std::vector<fs::path> files = filesUnder(folder);
  if (files.empty()) logWarning(cat("--corpus: ", printable(folder), " holds no file"));
  for (const fs::path& file : files) {
    if (!isNamedByHash(file)) loadProgram(file.string(), options.selection);
  }
}

class Campaign {
 public:
  Campaign(const CampaignSettings& settings, const Options& options)
      : options_(options),
        settings_(settings),
        seconds_(settings.seconds),
        investigator_(options, [this] { return pulse(); }),
        folder_(claim(settings.out)),
        ledger_(folder_.findings()),
        pool_(folder_, settings, options, investigator_.sandbox().cudaDevices(),
              [this](const Sighting& sighting) { onDeath(sighting); }) {}

  int run() {
    display_.event(investigator_.sandbox().description());
    if (overlooksGpu(investigator_.sandbox()))
      logWarning("the GPU is not being tested; " + adviceOnCuda());
    display_.event(cat(pool_.statistics().programs > 0 ? "resuming" : "starting", " in ",
                       printable(folder_.root.string()), ", with ", pool_.size(),
                       pool_.size() == 1 ? " worker" : " workers"));
    ledger_.markKnown(investigator_.sandbox().known());
    steerRoundRecord();
    publish();
    while (!pulse()) {
      const std::vector<fs::path> inbox = ownEntriesOf(folder_.inbox());
      if (inbox.empty() && !isFuzzing_) break;
      if (inbox.empty()) {
        std::this_thread::sleep_for(kPulse);
      } else {
        triage(inbox.front());
      }
    }
    tryScripts();
    isOver_ = true;
    const Summary summary = publish();
    display_.clear();
    std::cout << closingTable(summary, folder_);
    return summary.status();
  }

 private:
  static double secondsSince(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }
  // Starting and replaying the corpus do not count.
  double elapsed() const { return begun_ ? secondsSince(*begun_) : 0; }

  // A finding whose folder has gone is reported again, and a crash that is fixed is not avoided.
  void steerRoundRecord() {
    for (const Case& record : ledger_.cases()) {
      Finding finding = record.finding;
      // The ledger may have added a detail, which workers do not know of.
      if (keyOf(finding) != record.key) finding.detail.clear();
      if (!record.isMinimal || (finding.isFatal() && !investigator_.stillShows(record))) continue;
      steering_.noteInvestigation(finding, record.when(true));
    }
    steering_.save(folder_);
    isSteered_ = true;
  }

  // Supervises. Reduction calls this too, so no thread is needed. Returns whether to give up.
  bool pulse() {
    if (!isSteered_) return interrupts > 1;
    if (!begun_ && pool_.hasBegun()) begun_ = Clock::now();
    if (isFuzzing_ && (interrupts > 0 || (seconds_ > 0 && elapsed() >= seconds_))) {
      isFuzzing_ = false;
      pool_.stop();
      ended_ = Clock::now();
      if (interrupts > 0)
        display_.event("finishing the reports; Ctrl-C again leaves them for the next run");
    }
    if (!isFuzzing_ && secondsSince(ended_) >= settings_.reductionSeconds) interrupts = 2;
    if (Clock::now() - lastPulse_ < kPulse) return interrupts > 1;
    lastPulse_ = Clock::now();
    if (steering_.unmute(lastPulse_)) steering_.save(folder_);
    if (isFuzzing_) pool_.keepRunning();
    if (display_.wantsStatus()) display_.status(status());
    if (Clock::now() - lastSummary_ > kSummaryInterval) publish();
    return interrupts > 1;
  }

  std::string status() const {
    const Index programs = pool_.statisticsOfThisRun().programs;
    const Index known = std::ssize(ledger_.cases()) - ledger_.countNew();
    const std::string findings = cat("findings: ", ledger_.countNew(), " new, ", known, " known");
    if (!isFuzzing_) return cat("reducing | ", programs, " programs | ", findings);
    if (!begun_) return cat("starting | ", programs, " programs | ", findings);
    const auto seconds =
        static_cast<Index>(seconds_ > 0 ? std::ceil(seconds_ - elapsed()) : elapsed());
    return cat(seconds / 60, seconds % 60 < 10 ? ":0" : ":", seconds % 60,
               seconds_ > 0 ? " left | " : " so far | ", programs, " programs, ",
               static_cast<Index>(static_cast<double>(programs) / secondsSince(started_)),
               " a second | ", findings);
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
      // One that has not been reduced to the end is looked into again by the next run.
      if (interrupts > 1) return;
      const Case kept = *record;
      if (ledger_.add(std::move(*record))) {
        if (!kept.isKnown())
          display_.event(cat("new finding ", kept.finding.signature(), ": ", titleOf(kept)));
        publish();
      }
      if (seen && keyOf(*seen) != kept.key) steering_.noteInvestigation(*seen, std::nullopt);
      steering_.noteInvestigation(kept.finding,
                                  kept.isMinimal ? std::optional(kept.when(true)) : std::nullopt);
    }
    steering_.save(folder_);
    fs::remove(path);
  }

  void tryScripts() {
    for (int i = 0; i < ledger_.countNew() && !pulse() && interrupts == 0; ++i) {
      const Case& record = ledger_.cases()[i];
      if (record.script.outcome != ScriptTrial::Outcome::untried) continue;
      ScriptTrial trial = tryScript(record, folder_.findings() / record.name, options_);
      if (trial.outcome == ScriptTrial::Outcome::untried) continue;
      display_.event(cat(record.finding.signature(), ": ", trial.sentence()));
      ledger_.setScriptOutcome(i, std::move(trial));
    }
  }

  // A campaign that is killed must not leave a report that passes.
  Gaps gaps() const {
    if (!isOver_) return {"the campaign has not finished"};
    Gaps gaps =
        gapsInFuzzing(pool_.statisticsOfThisRun(), options_, investigator_.sandbox().backends());
    if (const Index waiting = countUnreduced(folder_); waiting > 0)
      gaps.push_back(cat("possible findings wait to be reduced (", waiting, ')'));
    return gaps;
  }

  Summary publish() {
    lastSummary_ = Clock::now();
    Summary summary{ledger_.cases(), pool_.statistics(), gaps(),
                    investigator_.sandbox().description(), options_.isEmulated()};
    writeSummary(folder_, summary);
    const auto isDue = [&](const std::string& path) {
      return !path.empty() && (isOver_ || !isStream(path));
    };
    if (isDue(options_.statisticsFile))
      writeFile(options_.statisticsFile, formatJson(toJson(summary.statistics)));
    if (isDue(settings_.junit)) writeJunit(settings_.junit, summary);
    return summary;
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
  bool isSteered_ = false;
  bool isFuzzing_ = true;
  bool isOver_ = false;
  std::optional<Clock::time_point> begun_;
  Clock::time_point ended_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point lastPulse_;
  Clock::time_point lastSummary_;
};

}  // namespace

int runCampaign(const CampaignSettings& settings, const Options& options) {
  for (const std::string& corpus : settings.corpora) checkCorpus(corpus, options);
  catchInterrupts();
  Campaign campaign(settings, options);
  try {
    return campaign.run();
  } catch (const std::exception& error) {
    refuse(error.what(), ". What was found is kept, and the same --out resumes");
  }
}

}  // namespace opdrift
