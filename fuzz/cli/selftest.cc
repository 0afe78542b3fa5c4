// opdrift selftest.

#include <sys/resource.h>

#include <iostream>

#include "core/ir/parse.h"
#include "fuzz/cli/commands.h"
#include "fuzz/cli/seeds.h"
#include "fuzz/engine/json_file.h"
#include "fuzz/engine/owned_files.h"
#include "fuzz/engine/sandbox.h"
#include "fuzz/triage/environment.h"

namespace opdrift {

namespace {

using libtorch::Effect;

constexpr double kReductionSeconds = 200;

constexpr std::string_view kVictim = R"(opdrift 1
x = input f32[4,40] fill=uniform(1,2) seed=1 grad
lifted = acosh(x)
smooth = elu(lifted)
active = relu(smooth)
shares = softmax(active) dim=1
goal = input f32[4,40] fill=uniform(-1,1) seed=2
loss = mse_loss(shares, goal)
copy = elu(goal) via=out
backward loss f32[] values=[1]
end)";

struct Planted {
  const char* kernel;
  Effect effect;
  std::string_view finding;
};

constexpr std::array<Planted, 7> kPlanted{{{"elu", Effect::drifts, "output:elu"},
                                           {"mse_loss", Effect::drifts, "loss:mse_loss"},
                                           {"elu_backward", Effect::drifts, "gradient:elu"},
                                           {"_softmax", Effect::refuses, "error:softmax"},
                                           {"relu", Effect::crashes, "crash:relu"},
                                           {"elu.out", Effect::overruns, "crash:elu"},
                                           {"acosh", Effect::hangs, "hang:acosh"}}};

class Selftest {
 public:
  explicit Selftest(const Options& options) : options_(options) {}

  int run(CampaignSettings settings) {
    const CampaignFolder folder = claim(settings.out);
    for (const auto& [label, text] : describeEnvironment(nullptr)) say(strCat(label, ": ", text));
    plantFaults(runSeeds());
    const Statistics before = statisticsIn(folder);
    settings.reductionSeconds = kReductionSeconds;
    const auto [fuzzing, wasCutShort] = runCampaign(settings, options_);
    const bool isQuiet = fuzzing != kFoundSomething;
    const Statistics fuzzed = statisticsIn(folder);
    const Index programs = fuzzed.programs - before.programs;
    // A sound device has PyTorch's own faults to find, so these say nothing against it.
    const auto rate = static_cast<Index>(static_cast<double>(programs) / settings.seconds);
    expectChecked(
        fuzzing != kUnchecked && !wasCutShort,
        strCat("fuzzing: ", programs, " programs, ",
               wasCutShort ? "and then it was interrupted; " : strCat(rate, " a second; "),
               isQuiet ? "no new finding" : "new findings are in report.html"));
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    say(strCat("Memory: ", usage.ru_maxrss >> 10,
               " MB in the largest process; fuzz_ops alone stops at 2048 unless it is given "
               "-rss_limit_mb"));
    statistics_.add(fuzzed);
    const fs::path file = folder.root / "selftest.txt";
    OwnedFiles(folder.root, folder.manifest())
        .replace(file.filename(), strCat(text_, '\n', formatTable(statistics_)));
    std::cout << "The selftest "
              << (hasFailed_ ? "FAILED" : (hasGaps_ ? "DID NOT CHECK everything" : "passed"))
              << (isQuiet ? "" : ", and its fuzzing has new findings")
              << ". Each operator's worst error is in " << printable(file.string()) << '\n';
    if (hasFailed_ || !isQuiet) return kFoundSomething;
    return hasGaps_ ? kUnchecked : kNothingNew;
  }

 private:
  static Statistics statisticsIn(const CampaignFolder& folder) {
    return fs::exists(folder.summary()) ? readJson(folder.summary(), statisticsFromJson)
                                        : Statistics{};
  }

  void say(const std::string& line) {
    std::cout << line << '\n' << std::flush;
    text_ += line + '\n';
  }

  void expect(bool holds, const std::string& line) {
    hasFailed_ = hasFailed_ || !holds;
    say((holds ? "ok      " : "FAILED  ") + line);
  }

  void expectChecked(bool holds, const std::string& line) {
    hasGaps_ = hasGaps_ || !holds;
    say((holds ? "ok      " : "MISSED  ") + line);
  }

  // Returns the backend under test.
  std::string runSeeds() {
    Sandbox sandbox(options_);
    say(sandbox.description());
    if (overlooksGpu(sandbox)) expectChecked(false, "the GPU was not tested; " + adviceOnCuda());
    Index agreed = 0;
    Index known = 0;
    std::vector<std::string> notRun;
    for (const std::string_view seed : seeds()) {
      const Graph graph(parse(seed));
      if (!options_.generator.admits(graph)) continue;
      const Verdict verdict = sandbox.check(graph);
      statistics_.add(sandbox.statistics());
      const Gaps gaps = gapsInProgram(graph, verdict, sandbox.statistics(), sandbox.backends());
      if (const Finding* finding = verdict.firstNew()) {
        expect(false, strCat("a seed gives ", finding->signature(), ":\n", trim(seed)));
      } else if (!gaps.empty()) {
        notRun.push_back(strCat(graph[graph.lastNode()].op->name, ": ", printable(gaps.front())));
      } else if (!verdict.findings.empty()) {
        ++known;
      } else {
        ++agreed;
      }
    }
    expectChecked(agreed + known > 0 && notRun.empty(),
                  strCat("seeds: ", agreed, " agree, ", known, " have a known issue, and ",
                         notRun.size(), " were not checked"));
    for (const std::string& line : notRun) say("        not checked: " + line);
    if (options_.isEmulated()) return options_.backends.back();
    if (sandbox.cudaDevices() == 0) return "cpu";
    say("Kernel names: " +
        (sandbox.whyNoKernelNames().empty() ? "from CUPTI" : sandbox.whyNoKernelNames()));
    return options_.backends.empty() ? "cuda" : options_.backends.back();
  }

  void plantFaults(const std::string& backend) {
    for (const Planted& planted : kPlanted) {
      const Options faulty{.backends = {backend}, .planted = {{planted.kernel, planted.effect}}};
      const Verdict verdict = Sandbox(faulty).check(
          Graph(parse(kVictim)), {.hangSeconds = planted.effect == Effect::hangs ? 3.0 : 0.0});
      const std::string wanted = strCat(planted.finding, ':', backend.substr(0, 4));
      const std::string found =
          verdict.findings.empty() ? "nothing" : verdict.findings.front().signature();
      expect(found == wanted,
             strCat("planted ", wanted, found == wanted ? " is caught" : " gives " + found));
    }
  }

  const Options& options_;
  Statistics statistics_;
  std::string text_;
  bool hasFailed_ = false;
  bool hasGaps_ = false;
};

}  // namespace

int selftest(const CampaignSettings& settings, const Options& options) {
  require(options.pythons.empty(), "selftest is for the backends cpu and cuda");
  require(settings.seconds > 0, "selftest needs a --time above 0");
  return Selftest(options).run(settings);
}

}  // namespace opdrift
