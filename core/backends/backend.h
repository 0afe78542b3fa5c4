// Something that runs programs.
#pragma once

#include <atomic>
#include <functional>

#include "core/backends/info.h"
#include "core/graph/graph.h"
#include "core/ir/experiment.h"

namespace opdrift {

// Where a run is now, for a signal handler, a watchdog or a parent process to read.
struct Progress {
  std::atomic<const char*> backend = "cpu";
  std::atomic<ValueId> node = -1;
  std::atomic<Phase> phase = Phase::idle;
  std::atomic<std::uint64_t> steps = 0;
  // Set just before the process aborts because a kernel wrote outside a tensor.
  std::atomic<bool> overran = false;

  void enter(ValueId id, Phase next) {
    node.store(id, std::memory_order_relaxed);
    phase.store(next, std::memory_order_relaxed);
    steps.store(steps.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
};

// How often to wait for a device. Only `nodeByNode` can say where an error began.
enum class SyncMode : std::uint8_t { together, nodeByNode };

inline constexpr std::string_view kExitStage = "exit";

class Backend {
 public:
  virtual ~Backend() = default;

  virtual const BackendInfo& info() const = 0;
  // Sets about completing a starting trace: forward, then backward. The function that it returns
  // waits for the result, and may be called once.
  virtual std::function<Trace()> start(const Graph& graph, Trace trace, SyncMode syncMode,
                                       Progress& progress) = 0;
  // Makes the program's generic calls, which start() leaves out.
  virtual Observation observe(const Graph& /*graph*/, const Experiment& /*experiment*/,
                              Progress& /*progress*/) {
    return {Observation::Status::unsupported};
  }
  // The next run compiles anew, even if it has the same nodes as the last.
  virtual void forgetCompilation() {}
  // Whether its own process has piled up so much memory that it should make way for another.
  virtual bool isBloated() const { return false; }
  // Lets a backend's own process end, and says so if it does not end well. The next run starts
  // another.
  virtual std::optional<Failure> shutDown() { return std::nullopt; }
};

}  // namespace opdrift
