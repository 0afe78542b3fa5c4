#include "fuzz/engine/locate_device_error.h"

#include <sys/mman.h>
#include <unistd.h>

#include <sstream>
#include <thread>

#include "core/backends/cuda/memcheck.h"
#include "core/backends/libtorch/libtorch.h"
#include "core/base/process.h"
#include "core/ir/parse.h"
#include "core/ir/print.h"
#include "fuzz/engine/files.h"
#include "fuzz/engine/hang_watch.h"
#include "oracles/crash.h"

namespace opdrift {
namespace {

constexpr std::string_view kMarker = "\nopdrift-place ";
constexpr double kStartSeconds = 60;

std::string deviceOf(const Options& options) {
  const auto named = std::ranges::find_if(
      options.backends, [](const std::string& name) { return name.starts_with("cuda"); });
  return named != options.backends.end() ? *named : "cuda";
}

[[noreturn]] void answer(ValueId node, Phase phase) {
  writeAll(STDOUT_FILENO, strCat(kMarker, node, ' ', static_cast<int>(phase), '\n'));
  std::_Exit(0);
}

Outcome runNodeByNode(std::vector<std::string> command, std::string_view program,
                      const Options& options, double hangSeconds) {
  // The child inherits it.
  const int file = memfd_create("program", 0);
  if (file < 0 || !writeAll(file, program)) return {};
  command.insert(command.end(),
                 {strCat("--place=/proc/self/fd/", file), "--backends=" + deviceOf(options),
                  strCat("--hang-seconds=", hangSeconds)});
  Outcome outcome = runCommand(command, kStartSeconds + hangSeconds);
  close(file);
  return outcome;
}

std::optional<FailureSite> failureSiteIn(const std::string& output) {
  const std::size_t marker = output.rfind(kMarker);
  if (marker == std::string::npos) return std::nullopt;
  ValueId node = -1;
  int phase = 0;
  std::istringstream(output.substr(marker + kMarker.size())) >> node >> phase;
  return FailureSite{node, static_cast<Phase>(phase)};
}

}  // namespace

std::optional<FailureSite> locateInFreshProcess(std::string_view program, const Options& options) {
  return failureSiteIn(
      runNodeByNode({"/proc/self/exe"}, program, options, options.hangSeconds).output);
}

std::optional<Finding> sanitize(const Graph& graph, const Options& options) {
  constexpr double kSlowdown = 20;
  std::vector<std::string> command = cuda::memcheckCommand(libtorch::folder());
  command.push_back(fuzzTarget().string());
  const Outcome outcome =
      runNodeByNode(command, print(graph.program()), options, kSlowdown * options.hangSeconds);
  require(!outcome.status || !wasNotFound(*outcome.status),
          "compute-sanitizer was not found; it comes with the CUDA Toolkit, and with "
          "'pip install nvidia-cuda-sanitizer-api' beside this torch");
  const std::optional<std::string> error = cuda::firstMemcheckError(outcome.output);
  if (!error) return std::nullopt;
  // The sanitizer ends the context at an error, so the run stops at that node.
  const FailureSite place = failureSiteIn(outcome.output).value_or(FailureSite{-1, Phase::waiting});
  Finding finding = stoppedAt(FindingKind::crash, graph, "cuda", place.node, place.phase,
                              "failed under compute-sanitizer: " + *error);
  finding.detail = "memcheck";
  return finding;
}

void printFailureSiteAndExit(const std::string& file, const Options& options) {
  const Graph graph(parse(readFile(file)));
  const std::unique_ptr<Backend> backend = libtorch::open(deviceOf(options));
  static Progress progress;
  std::thread([seconds = options.hangSeconds] {
    for (HangWatch watch(progress, seconds); !watch.tick();)
      std::this_thread::sleep_for(HangWatch::kTick);
    answer(progress.node, progress.phase);
  }).detach();
  const Trace trace =
      backend->start(graph, startingTrace(graph.program()), SyncMode::nodeByNode, progress)();
  if (trace.failure) answer(trace.failure->node, trace.failure->phase);
  // compute-sanitizer writes its summary from an exit handler.
  std::exit(0);
}

}  // namespace opdrift
