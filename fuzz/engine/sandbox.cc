#include "fuzz/engine/sandbox.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/backends/cuda/emulator_library.h"
#include "core/backends/libtorch/libtorch.h"
#include "core/base/process.h"
#include "core/ir/parse.h"
#include "core/ir/print.h"
#include "fuzz/engine/hang_watch.h"
#include "fuzz/engine/witnesses.h"
#include "oracles/crash.h"

namespace opdrift {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CheckOptions, narrows, exits, triesOtherValues, trains,
                                   survivesOverruns)

namespace libtorch {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Overrun, node, phase, reachedGuardPage)
}

namespace {

using nlohmann::json;

void serve(int socket, Options options, KnownIssues known, Progress& progress,
           std::span<std::uint8_t> blocksReached) {
  // Here the place of an error matters more than speed.
  options.syncMode = SyncMode::nodeByNode;
  Harness harness(options, progress, std::move(known),
                  [socket](const KnownIssue& issue, std::string_view backend) {
                    send(socket, {{"witness", issue.fingerprint}, {"backend", backend}});
                    return receive(socket).value().at("shows").get<bool>();
                  });
  if (options.planted) libtorch::plant(options.planted->first, options.planted->second);
  send(socket, {{"description", harness.describe()},
                {"backends", harness.backendNames()},
                {"why_no_kernel_names", harness.whyNoKernelNames()},
                {"cuda_devices", harness.usesRealGpu() ? libtorch::cudaDevices() : 0}});
  const auto statistics = [&] { return toJson(std::exchange(harness.statistics(), {})); };
  const auto takeCalls = [&] {
    return options.recordsCalls ? libtorch::takeCalledOperators() : std::set<std::string>{};
  };
  // So that the parent can attribute a death to the right program.
  const auto announce = [&](const Graph& graph, Round round, const std::function<Verdict()>& run) {
    if (round == Round::training || round == Round::otherValues)
      send(socket, {{"round", print(graph.program())}, {"statistics", statistics()}});
    return run();
  };
  while (const std::optional<json> request = receive(socket)) {
    const Graph graph(parseAnySize(request->at("program").get<std::string>()));
    takeCalls();
    const auto checkOptions = request->at("options").get<CheckOptions>();
    Verdict verdict;
    const auto run = [&] { verdict = check(harness, graph, checkOptions, announce); };
    if (!checkOptions.survivesOverruns) {
      run();
    } else if (const auto overrun = libtorch::surviveOverruns(progress, run)) {
      harness.statistics() = {};
      send(socket, {{"overrun", *overrun}});
      continue;
    }
    if (!blocksReached.empty()) {
      std::ranges::transform(blocksReached, cuda::loadEmulator().coverage().reached,
                             blocksReached.begin(), std::bit_or());
    }
    json findings = json::array();
    for (const Finding& finding : verdict.findings) findings.push_back(toJson(finding));
    send(socket, {{"findings", findings},
                  {"skipped", verdict.skipped},
                  {"left_out", verdict.leftOut},
                  {"unsupported", verdict.unsupported},
                  {"part", verdict.step ? print(verdict.step->program()) : ""},
                  {"other_values", verdict.tookOtherValues},
                  {"spent", verdict.lostDevice()},
                  {"called", takeCalls()},
                  {"statistics", statistics()}});
  }
}

void becomeChild(int socket, const Options& options, KnownIssues known, Progress& progress,
                 std::span<std::uint8_t> blocksReached) {
  const rlimit noCore{0, 0};
  setrlimit(RLIMIT_CORE, &noCore);
  // What a kernel prints must not mix with JSON on standard output.
  dup2(STDERR_FILENO, STDOUT_FILENO);
  try {
    serve(socket, options, std::move(known), progress, blocksReached);
  } catch (const std::exception& error) {
    send(socket, {{"refusal", error.what()}});
  }
}

void* sharedMemory(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) systemFailure("mmap");
  return memory;
}

}  // namespace

Sandbox::Sandbox(Options options)
    : options_(std::move(options)),
      known_(activeIssues(options_)),
      progress_(new (sharedMemory(sizeof(Progress))) Progress) {
  if (options_.keepsKernelCoverage) {
    const std::size_t blocks = cuda::loadEmulator().coverage().reached.size();
    blocksReached_ = {static_cast<std::uint8_t*>(sharedMemory(blocks)), blocks};
  }
  start();
}

Sandbox::~Sandbox() {
  restart();
  munmap(progress_, sizeof(Progress));
  if (!blocksReached_.empty()) munmap(blocksReached_.data(), blocksReached_.size());
}

void Sandbox::start(int triesLeft) {
  progress_->enter(-1, Phase::idle);
  progress_->overran = false;
  channel_.emplace([&](int socket) {
    becomeChild(socket, options_, std::move(known_), *progress_, blocksReached_);
  });
  const std::optional<json> first = receive(channel_->socket());
  if (!first) {
    require(wasKilledFromOutside(awaitEnd()) && triesLeft > 0, "LibTorch crashed as it started");
    return start(triesLeft - 1);
  }
  const json& greeting = *first;
  if (greeting.contains("refusal")) {
    restart();
    refuse(greeting["refusal"].get<std::string>());
  }
  description_ = greeting["description"];
  backends_ = greeting["backends"];
  whyNoKernelNames_ = greeting["why_no_kernel_names"];
  cudaDevices_ = greeting["cuda_devices"];
}

int Sandbox::awaitEnd() {
  const int status = channel_->hangUp();
  channel_.reset();
  return status;
}

std::optional<Ending> Sandbox::awaitReply(double hangSeconds, bool limitsMemory) const {
  HangWatch watch(*progress_, hangSeconds);
  pollfd reply{channel_->socket(), POLLIN, 0};
  whileWaiting_();
  while (poll(&reply, 1, static_cast<int>(HangWatch::kTick.count())) <= 0) {
    if (watch.tick()) return Ending{Ending::Cause::hang};
    if (limitsMemory && channel_->residentMb() > kMemoryLimitMb)
      return Ending{Ending::Cause::outOfMemory};
    whileWaiting_();
  }
  return {};
}

Verdict Sandbox::died(const Graph& graph, ValueId node, Phase phase, Ending ending) {
  Finding finding = endedAt(graph, progress_->backend.load(), node, phase, ending);
  known_.match(finding, graph, nullptr);
  if (options_.isEmulated()) finding.emulation.emplace();
  ++statistics_.programs;
  OperatorStatistics& counts = statistics_.of(finding.op);
  counts.noteComparedOn(finding.backend);
  ++counts.programs;
  if (!finding.known.empty()) {
    ++counts.known;
    ++statistics_.known[finding.known];
  }
  return {{std::move(finding)}};
}

Verdict Sandbox::check(const Graph& graph, CheckOptions checkOptions) {
  if (checkOptions.hangSeconds == 0) checkOptions.hangSeconds = options_.hangSeconds;
  // Only a kill that comes each time, as from a lack of memory, is the program's doing.
  for (int triesLeft = kTriesAfterKill;; --triesLeft) {
    statistics_ = {};
    calledOperators_.clear();
    if (!channel_) start();
    send(channel_->socket(), {{"program", print(graph.program())}, {"options", checkOptions}});
    if (std::optional<Verdict> verdict =
            awaitVerdict(graph, checkOptions.hangSeconds, triesLeft > 0))
      return std::move(*verdict);
  }
}

std::optional<Verdict> Sandbox::awaitVerdict(const Graph& graph, double hangSeconds,
                                             bool mayRetry) {
  const bool isGiant = graph.hasLeadingZeroRows();
  std::optional<Graph> laterRound;
  const auto diedAt = [&](ValueId node, Phase phase, Ending ending) {
    Verdict verdict = died(laterRound ? *laterRound : graph, node, phase, ending);
    verdict.tookOtherValues = laterRound && graph.training() == nullptr;
    verdict.step = std::move(laterRound);
    return verdict;
  };
  const auto diedOf = [&](Ending ending) {
    return diedAt(progress_->node, progress_->phase, ending);
  };
  std::optional<json> reply;
  while (!reply) {
    const std::optional<Ending> ending =
        awaitReply(isGiant ? std::max(hangSeconds, kGiantHangSeconds) : hangSeconds, !isGiant);
    if (ending) {
      restart();
      return diedOf(*ending);
    }
    const std::optional<json> message = receive(channel_->socket());
    if (!message) {
      const int status = awaitEnd();
      if (wasKilledFromOutside(status) && mayRetry) return std::nullopt;
      return diedOf(progress_->overran ? Ending{Ending::Cause::overrun}
                                       : Ending::ofWaitStatus(status));
    }
    if (message->contains("witness")) {
      send(channel_->socket(),
           {{"shows", witnessShows(options_, message->at("witness"), message->at("backend"))}});
    } else if (message->contains("round")) {
      laterRound.emplace(parseAnySize(message->at("round").get<std::string>()));
      statistics_.add(statisticsFromJson(message->at("statistics")));
    } else {
      reply = message;
    }
  }
  if (reply->contains("overrun")) {
    const auto [node, phase, reachedGuardPage] = reply->at("overrun").get<libtorch::Overrun>();
    return diedAt(
        node, phase,
        reachedGuardPage ? Ending{Ending::Cause::signal, SIGSEGV} : Ending{Ending::Cause::overrun});
  }
  if (reply->contains("refusal") || reply->at("spent")) restart();
  if (reply->contains("refusal")) refuse(reply->at("refusal").get<std::string>());
  Verdict verdict{.skipped = reply->at("skipped"),
                  .leftOut = reply->at("left_out"),
                  .tookOtherValues = reply->at("other_values"),
                  .unsupported = reply->at("unsupported")};
  for (const json& finding : reply->at("findings"))
    verdict.findings.push_back(findingFromJson(finding));
  statistics_.add(statisticsFromJson(reply->at("statistics")));
  calledOperators_ = reply->at("called");
  if (const std::string part = reply->at("part"); !part.empty())
    verdict.step.emplace(parseAnySize(part));
  return verdict;
}

}  // namespace opdrift
