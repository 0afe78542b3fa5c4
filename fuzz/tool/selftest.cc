// opdrift selftest.

#include <chrono>
#include <iostream>

#include "core/ir/parse.h"
#include "fuzz/campaign/json_file.h"
#include "fuzz/tool/commands.h"
#include "fuzz/tool/environment.h"
#include "fuzz/tool/sandbox.h"

namespace opdrift {

std::string_view seedPrograms();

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
    expect(isQuiet && programs > 0,
           cat("fuzzing: ", programs, " programs, ",
               static_cast<Index>(static_cast<double>(programs) / settings.seconds), " a second; ",
               isQuiet ? "no new finding" : "new findings are in report.html"));
    statistics_.add(fuzzed);
    const fs::path file = folder.root / "selftest.txt";
    writeFile(file, cat(text_, '\n', formatTable(statistics_)));
    std::cout << "The selftest " << (hasFailed_ ? "FAILED" : "passed")
              << ". Each operator's worst error is in " << printable(file.string()) << '\n';
    return hasFailed_ ? kFoundSomething : kNothingNew;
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
    Index agreed = 0;
    Index others = 0;
    constexpr std::string_view kEnd = "\nend\n";
    for (std::string_view rest = seedPrograms(); rest.find(kEnd) != std::string_view::npos;) {
      const std::string_view seed = rest.substr(0, rest.find(kEnd) + kEnd.size());
      rest.remove_prefix(seed.size());
      const Verdict verdict = sandbox.check(Graph(parse(seed)));
      statistics_.add(sandbox.statistics());
      const bool ran = verdict.skipped.empty() && verdict.unsupported.empty();
      ++(ran && verdict.findings.empty() ? agreed : others);
      if (const Finding* finding = verdict.firstNew())
        expect(false, cat("a seed gives ", finding->signature(), ":\n", trim(seed)));
    }
    expect(agreed > 0, cat("seeds: ", agreed, " agree; ", others,
                           " have a finding, are known to fail, or did not run"));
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
