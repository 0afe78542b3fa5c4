// opdrift selftest.

#include <sys/resource.h>

#include <chrono>
#include <iostream>

#include "core/ir/parse.h"
#include "fuzz/campaign/json_file.h"
#include "fuzz/tool/commands.h"
#include "fuzz/tool/environment.h"
#include "fuzz/tool/sandbox.h"
#include "fuzz/tool/seeds.h"

namespace opdrift {

namespace {

using Clock = std::chrono::steady_clock;
using libtorch::Effect;

// What is left of this after the fuzzing goes to reduction.
constexpr double kSpareSeconds = 240;

constexpr std::string_view kVictim = R"(opdrift 1
x = input f32[4,40] fill=uniform(1,2) seed=1 grad
lifted = acosh(x)
smooth = elu(lifted)
active = relu(smooth)
shares = softmax(active) dim=1
goal = input f32[4,40] fill=uniform(-1,1) seed=2
loss = mse_loss(shares, goal)
copy = exp(goal) via=out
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
                                           {"exp.out", Effect::overruns, "crash:exp"},
                                           {"acosh", Effect::hangs, "hang:acosh"}}};

class Selftest {
 public:
  explicit Selftest(const Options& options) : options_(options) {}

  int run(CampaignSettings settings) {
    const CampaignFolder folder = claim(settings.out);
    const Clock::time_point start = Clock::now();
    for (const auto& [label, text] : describeEnvironment(nullptr)) say(cat(label, ": ", text));
    plantFaults(runSeeds());
    const Statistics before = statisticsIn(folder);
    settings.deadline = settings.seconds + kSpareSeconds -
                        std::chrono::duration<double>(Clock::now() - start).count();
    const bool isQuiet =
        runCampaign(settings, options_) == kNothingNew && entriesOf(folder.inbox()).empty();
    const Statistics fuzzed = statisticsIn(folder);
    const Index programs = fuzzed.programs - before.programs;
    // A sound device has PyTorch's own faults to find, so these say nothing against it.
    expect(programs > 0,
           cat("fuzzing: ", programs, " programs, ",
               static_cast<Index>(static_cast<double>(programs) / settings.seconds), " a second; ",
               isQuiet ? "no new finding" : "new findings are in report.html"));
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    say(cat("Memory: ", usage.ru_maxrss >> 10,
            " MB in the largest process; fuzz_ops alone stops at 2048 unless it is given "
            "-rss_limit_mb"));
    statistics_.add(fuzzed);
    const fs::path file = folder.root / "selftest.txt";
    writeFile(file, cat(text_, '\n', formatTable(statistics_)));
    std::cout << "The selftest " << (hasFailed_ ? "FAILED" : "passed")
              << (isQuiet ? "" : ", and its fuzzing has new findings")
              << ". Each operator's worst error is in " << printable(file.string()) << '\n';
    return hasFailed_ || !isQuiet ? kFoundSomething : kNothingNew;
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

  // Returns the backend under test.
  std::string runSeeds() {
    Sandbox sandbox(options_);
    say(sandbox.description());
    if (overlooksGpu(sandbox)) expect(false, "the GPU was not tested; " + adviceOnCuda());
    Index agreed = 0;
    Index known = 0;
    std::vector<std::string> notRun;
    for (const std::string_view seed : seeds()) {
      const Graph graph(parse(seed));
      if (!options_.selection.admits(graph)) continue;
      const Verdict verdict = sandbox.check(graph);
      statistics_.add(sandbox.statistics());
      if (const Finding* finding = verdict.firstNew()) {
        expect(false, cat("a seed gives ", finding->signature(), ":\n", trim(seed)));
      } else if (!verdict.findings.empty()) {
        ++known;
      } else if (const std::string why = verdict.skipped + verdict.leftOut + verdict.unsupported;
                 !why.empty()) {
        notRun.push_back(
            cat(graph[graph.lastNode()].op->name, ": ", printable(split(why, '\n').front())));
      } else {
        ++agreed;
      }
    }
    expect(agreed > std::ssize(notRun),
           cat("seeds: ", agreed, " agree, ", known, " have a known issue, and ", notRun.size(),
               " did not run"));
    for (const std::string& line : notRun) say("        not run: " + line);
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
      const std::string wanted = cat(planted.finding, ':', backend.substr(0, 4));
      const std::string found =
          verdict.findings.empty() ? "nothing" : verdict.findings.front().signature();
      expect(found == wanted,
             cat("planted ", wanted, found == wanted ? " is caught" : " gives " + found));
    }
  }

  const Options& options_;
  Statistics statistics_;
  std::string text_;
  bool hasFailed_ = false;
};

}  // namespace

int selftest(const CampaignSettings& settings, const Options& options) {
  require(options.pythons.empty(), "selftest is for the backends cpu and cuda");
  require(settings.seconds > 0, "selftest needs a --time above 0");
  return Selftest(options).run(settings);
}

}  // namespace opdrift
