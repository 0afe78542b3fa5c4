// opdrift fuzz.

#include <csignal>
#include <iostream>
#include <thread>

#include "core/ir/parse.h"
#include "fuzz/campaign/skip_list.h"
#include "fuzz/cli/commands.h"
#include "fuzz/cli/display.h"
#include "fuzz/engine/json_file.h"
#include "fuzz/engine/log.h"
#include "fuzz/report/prose.h"
#include "fuzz/report/report_store.h"
#include "fuzz/report/summary.h"
#include "fuzz/triage/baseline.h"
#include "fuzz/triage/environment.h"
#include "fuzz/triage/triager.h"
#include "fuzz/triage/try_script.h"

namespace opdrift {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kPollInterval(20);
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
  if (files.empty()) logWarning(strCat("--corpus: ", printable(folder), " holds no file"));
  for (const fs::path& file : files) {
    if (!isNamedByHash(file)) loadProgram(file.string(), options.generator);
  }
}

// One run of a compiler may take minutes, so a reduction is also left in the middle of one.
struct ReductionLeft {};

class Campaign {
 public:
  Campaign(const CampaignSettings& settings, const Options& options)
      : options_(options),
        settings_(settings),
        seconds_(settings.seconds),
        triager_(options, [this] { return pollWhileReducing(); }),
        folder_(claim(settings.out)),
        store_(folder_.findings()),
        pool_(folder_, settings, options, triager_.sandbox().cudaDevices(),
              [this](const PendingFinding& pending) { onDeath(pending); }) {}

  CampaignOutcome run() {
    display_.event(triager_.sandbox().description());
    if (overlooksGpu(triager_.sandbox()))
      logWarning("the GPU is not being tested; " + adviceOnCuda());
    display_.event(strCat(pool_.statistics().programs > 0 ? "resuming" : "starting", " in ",
                          printable(folder_.root.string()), ", with ", pool_.size(),
                          pool_.size() == 1 ? " worker" : " workers"));
    if (!settings_.baseline.empty()) carryOverBaseline();
    store_.markKnown(triager_.sandbox().known());
    skipReportedFaults();
    publish();
    while (!poll()) {
      const std::vector<fs::path> inbox = ownEntriesOf(folder_.inbox());
      if (inbox.empty() && !isFuzzing_) break;
      if (inbox.empty()) {
        std::this_thread::sleep_for(kPollInterval);
      } else {
        triageUnlessStopped(inbox.front());
      }
    }
    tryScripts();
    isOver_ = true;
    const Summary summary = publish();
    display_.clear();
    std::cout << closingTable(summary, folder_, options_.arguments);
    return {summary.status(), wasCutShort_};
  }

 private:
  static double secondsSince(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }
  // Starting and replaying the corpus do not count.
  double elapsed() const { return begun_ ? secondsSince(*begun_) : 0; }

  void carryOverBaseline() {
    const ReportStore baseline = reportsOf(settings_.baseline);
    for (const BugReport& record : baseline.reports()) {
      if (std::optional<BugReport> carried = carriedOver(record, triager_)) {
        store_.add(std::move(*carried));
      } else if (!record.isKnown()) {
        display_.event(strCat("fixed since the baseline: ", record.finding.signature()));
      }
    }
  }

  std::vector<std::string> neverRun(const Statistics& statistics) const {
    std::vector<std::string> names;
    for (const OpDef* op : options_.generator.drawnOperators()) {
      if (!statistics.operators.contains(op->name)) names.emplace_back(op->name);
    }
    std::ranges::sort(names);
    names.erase(std::ranges::unique(names).begin(), names.end());
    return names;
  }

  // A finding whose folder has gone is reported again, and a crash that is fixed is not avoided.
  void skipReportedFaults() {
    for (const BugReport& record : store_.reports()) {
      Finding finding = record.finding;
      // The report store may have added a detail, which workers do not know of.
      if (keyOf(finding) != record.key) finding.detail.clear();
      if (!record.isMinimal || (finding.isFatal() && !triager_.stillShows(record))) continue;
      skipList_.noteInvestigation(finding, record.when(true));
    }
    skipList_.save(folder_);
    hasSkipList_ = true;
  }

  // Supervises. Reduction calls this too, so no thread is needed. Returns whether to give up.
  bool poll() {
    if (!hasSkipList_) return interrupts > 1;
    if (!begun_ && pool_.hasBegun()) begun_ = Clock::now();
    if (isFuzzing_ && (interrupts > 0 || (seconds_ > 0 && elapsed() >= seconds_))) {
      isFuzzing_ = false;
      pool_.stop();
      ended_ = Clock::now();
      wasCutShort_ = interrupts > 0;
      if (wasCutShort_)
        display_.event("finishing the reports; Ctrl-C again leaves them for the next run");
    }
    if (!isFuzzing_ && secondsSince(ended_) >= settings_.reductionSeconds) interrupts = 2;
    if (Clock::now() - lastPoll_ < kPollInterval) return interrupts > 1;
    lastPoll_ = Clock::now();
    if (skipList_.unmute(lastPoll_)) skipList_.save(folder_);
    if (isFuzzing_) pool_.keepRunning();
    if (display_.wantsStatus()) display_.status(status());
    if (Clock::now() - lastSummary_ > kSummaryInterval) publish();
    return interrupts > 1;
  }

  bool pollWhileReducing() {
    const bool givesUp = poll();
    if (givesUp && isTriaging_) throw ReductionLeft{};
    return givesUp;
  }

  std::string status() const {
    const Index programs = pool_.statisticsOfThisRun().programs;
    const Index known = std::ssize(store_.reports()) - store_.countNew();
    const std::string findings = strCat("findings: ", store_.countNew(), " new, ", known, " known");
    if (!isFuzzing_) return strCat("reducing | ", programs, " programs | ", findings);
    if (!begun_) return strCat("starting | ", programs, " programs | ", findings);
    const auto seconds =
        static_cast<Index>(seconds_ > 0 ? std::ceil(seconds_ - elapsed()) : elapsed());
    return strCat(seconds / 60, seconds % 60 < 10 ? ":0" : ":", seconds % 60,
                  seconds_ > 0 ? " left | " : " so far | ", programs, " programs, ",
                  static_cast<Index>(static_cast<double>(programs) / secondsSince(started_)),
                  " a second | ", findings);
  }

  void onDeath(const PendingFinding& pending) {
    if (!pending.finding) return;
    skipList_.notePendingFinding(*pending.finding);
    skipList_.save(folder_);
  }

  // What has not been reduced to the end stays in the inbox, for the next run.
  void triageUnlessStopped(const fs::path& path) {
    isTriaging_ = true;
    try {
      triage(path);
    } catch (const ReductionLeft&) {
      triager_.dropCheck();
    } catch (const std::exception& error) {
      // If it comes from the program, it will come again at each resumption.
      refuse(error.what(), ", while reducing ", printable(path.string()));
    }
    isTriaging_ = false;
  }

  // Each step is on disk before the pending finding is let go, so a kill at any point only repeats
  // work.
  void triage(const fs::path& path) {
    const PendingFinding pending = loadPendingFinding(path);
    const Graph graph(parseAnySize(pending.program));
    // Workers must skip this program's operator, which reduction may leave behind.
    const std::optional<Finding> seen = pending.finding ? pending.finding : triager_.sight(graph);
    if (seen && seen->isFatal()) onDeath({pending.program, seen});
    // A crash that was traced to an inner operator is answered, though no report bears its name.
    if (seen && skipList_.explains(*seen, graph) &&
        (store_.holds(keyOf(*seen)) || (seen->isFatal() && skipList_.timesAnswered(*seen) > 0))) {
      skipList_.noteRepeat(*seen);
    } else if (std::optional<BugReport> record = triager_.investigate(graph, seen)) {
      const BugReport kept = *record;
      if (store_.add(std::move(*record))) {
        if (!kept.isKnown())
          display_.event(strCat("new finding ", kept.finding.signature(), ": ", titleOf(kept)));
        publish();
      }
      if (seen && keyOf(*seen) != kept.key) skipList_.noteInvestigation(*seen, std::nullopt);
      skipList_.noteInvestigation(kept.finding,
                                  kept.isMinimal ? std::optional(kept.when(true)) : std::nullopt);
    }
    skipList_.save(folder_);
    fs::remove(path);
  }

  void tryScripts() {
    for (int i = 0; i < store_.countNew() && !poll() && interrupts == 0; ++i) {
      const BugReport& record = store_.reports()[i];
      if (record.script.outcome != ScriptTrial::Outcome::untried) continue;
      ScriptTrial trial = tryScript(record, folder_.findings() / record.name, options_);
      if (trial.outcome == ScriptTrial::Outcome::untried) continue;
      display_.event(strCat(record.finding.signature(), ": ", trial.sentence()));
      store_.setScriptOutcome(i, std::move(trial));
    }
  }

  // A campaign that is killed must not leave a report that passes.
  Gaps gaps() const {
    if (!isOver_) return {"the campaign has not finished"};
    Gaps gaps = gapsInFuzzing(pool_.statisticsOfThisRun(), options_, triager_.sandbox().backends());
    if (const Index waiting = countUnreduced(folder_); waiting > 0)
      gaps.push_back(strCat("possible findings wait to be reduced (", waiting, ')'));
    return gaps;
  }

  Summary publish() {
    lastSummary_ = Clock::now();
    Summary summary{store_.reports(), pool_.statistics(), gaps(), triager_.sandbox().description(),
                    options_.isEmulated()};
    summary.neverRun = neverRun(summary.statistics);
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
  Triager triager_;
  CampaignFolder folder_;
  SkipList skipList_;
  ReportStore store_;
  Pool pool_;
  bool hasSkipList_ = false;
  bool isFuzzing_ = true;
  bool isTriaging_ = false;
  bool wasCutShort_ = false;
  bool isOver_ = false;
  std::optional<Clock::time_point> begun_;
  Clock::time_point ended_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point lastPoll_;
  Clock::time_point lastSummary_;
};

}  // namespace

CampaignOutcome runCampaign(const CampaignSettings& settings, const Options& options) {
  for (const std::string& corpus : settings.corpora) checkCorpus(corpus, options);
  if (!settings.baseline.empty()) {
    reportsOf(settings.baseline);
    require(!fs::exists(settings.out) || !fs::equivalent(settings.baseline, settings.out),
            "--baseline and --out name the same folder; give the new campaign one of its own");
  }
  catchInterrupts();
  Campaign campaign(settings, options);
  try {
    return campaign.run();
  } catch (const std::exception& error) {
    refuse(error.what(), ". What was found is kept, and the same --out resumes");
  }
}

}  // namespace opdrift
