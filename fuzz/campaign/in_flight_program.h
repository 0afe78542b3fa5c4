// A file that a worker and its supervisor both map. It holds the program that is running, so that
// survives a kill of either, and its room is reserved, so it survives a full disk too.
#pragma once

#include <atomic>

#include "core/ir/limits.h"
#include "core/ir/trace.h"
#include "fuzz/campaign/pending_finding.h"

namespace opdrift {

// Why a process is about to die. Filling it in allocates nothing.
struct Death {
  ValueId node;
  Phase phase;
  std::string_view backend;
  Ending ending;
};

class InFlightProgram {
 public:
  // Creates the file if it is missing.
  explicit InFlightProgram(const fs::path& path);
  ~InFlightProgram();
  InFlightProgram(const InFlightProgram&) = delete;
  InFlightProgram& operator=(const InFlightProgram&) = delete;

  // Whether a file is one of these, and not something that the user left among them.
  static bool isOne(const fs::path& path);

  // For the worker.
  void noteFuzzing();
  void begin(std::string_view program);
  void end();
  void record(const Death& death);
  bool isAskedToStop() const;

  // For the supervisor. What a dead worker left stays until clear().
  std::optional<PendingFinding> leftover() const;
  bool hasRun() const;
  // Whether it is past replaying its corpus.
  bool isFuzzing() const;
  void clear();
  void askToStop();

 private:
  struct Shared;
  Shared* shared_;
};

}  // namespace opdrift
