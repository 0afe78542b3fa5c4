#include "fuzz/target/placing.h"

#include <sys/mman.h>
#include <unistd.h>

#include <sstream>
#include <thread>

#include "core/backends/torch/libtorch.h"
#include "core/ir/parse.h"
#include "core/system/process.h"
#include "fuzz/files.h"
#include "fuzz/hang_watch.h"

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
  writeAll(STDOUT_FILENO, cat(kMarker, node, ' ', static_cast<int>(phase), '\n'));
  std::_Exit(0);
}

}  // namespace

std::optional<Place> placeInFreshProcess(std::string_view program, const Options& options) {
  // The child inherits it.
  const int file = memfd_create("program", 0);
  if (file < 0 || !writeAll(file, program)) return std::nullopt;
  const Outcome outcome =
      runCommand({"/proc/self/exe", cat("--place=/proc/self/fd/", file),
                  "--backends=" + deviceOf(options), cat("--hang-seconds=", options.hangSeconds)},
                 kStartSeconds + options.hangSeconds);
  close(file);
  const std::size_t marker = outcome.output.rfind(kMarker);
  if (marker == std::string::npos) return std::nullopt;
  ValueId node = -1;
  int phase = 0;
  std::istringstream(outcome.output.substr(marker + kMarker.size())) >> node >> phase;
  return Place{node, static_cast<Phase>(phase)};
}

void printPlaceAndExit(const std::string& file, const Options& options) {
  const Graph graph(parse(readFile(file)));
  const std::unique_ptr<Backend> backend = libtorch::open(deviceOf(options));
  static Progress progress;
  std::thread([seconds = options.hangSeconds] {
    for (HangWatch watch(progress, seconds); !watch.tick();)
      std::this_thread::sleep_for(HangWatch::kTick);
    answer(progress.node, progress.phase);
  }).detach();
  const Trace trace =
      backend->start(graph, startingTrace(graph.program()), Pace::nodeByNode, progress)();
  if (trace.failure) answer(trace.failure->node, trace.failure->phase);
  std::_Exit(0);
}

}  // namespace opdrift
