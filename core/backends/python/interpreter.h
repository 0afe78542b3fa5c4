// One Python process that runs opdrift.worker.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>

#include "core/base/process.h"
#include "core/ir/trace.h"

namespace opdrift::python {

// Jittor compiles itself on its first start.
inline constexpr double kStartSeconds = 1800;

// The worker is of no more use. `what` completes "the process ...".
struct WorkerDied {
  Failure::Cause cause;
  std::string what;
  int status = 0;  // Its wait status, if it has ended.
};

// Where a worker is in a run.
struct Place {
  ValueId node = -1;
  Phase phase = Phase::transfer;
  std::string stage;
  bool isOptional = false;  // Whatever goes wrong there is no finding.
};

class Interpreter {
 public:
  explicit Interpreter(const std::string& python);
  ~Interpreter();
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;

  void send(const nlohmann::json& request, std::string_view buffers = {});
  // Each place gets `seconds`, or `slowdown` times that if it compiles. Throws WorkerDied.
  std::string receive(double seconds, double slowdown = 1);
  Place place() const;
  Index residentMb() const { return process_->residentMb(); }
  // Lets Python shut down. Throws WorkerDied unless it does so cleanly.
  void exit(double seconds);
  // The end of what it has printed since the last request.
  std::string output() const;

 private:
  struct SharedPlace;

  void read(char* bytes, std::size_t count, double seconds, double slowdown);
  [[noreturn]] void throwDeath(double seconds);
  std::optional<int> await(double seconds);

  int socket_;
  int output_;
  SharedPlace* place_;
  std::unique_ptr<Process> process_;
};

}  // namespace opdrift::python
