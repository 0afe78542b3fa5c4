// What a worker sends. None of it is trusted: a worker's memory may be corrupt.
#pragma once

#include <optional>

#include "core/backends/info.h"
#include "core/ir/trace.h"

namespace opdrift::python {

// A backend's own part of a script.
struct ReproducerLines {
  std::string compiling;
  std::string running;  // They leave `outputs` and `grads`.
};

// One message of a run. Unless it ends a stage, the run is over.
struct Reply {
  struct Tensor {
    TensorRole role;
    Index node;
    Index operand;
    SharedTensor host;
    LayoutKind layout = LayoutKind::contiguous;
  };
  struct Error {
    Failure::Cause cause;
    std::string message;
    int commandStatus = 0;  // Of a command that failed, or minus the signal that ended it.
    // Set if opdrift's own translation refused the program: the node, or -1.
    std::optional<ValueId> untranslated;
  };

  // Of generic calls. The tensors are their results, and the later results their identities.
  struct Observed {
    Index results = 0;
    std::vector<bool> differentiable;
    Index overwritten = -1;  // An operand that has changed.
  };

  std::vector<Tensor> tensors;
  Observed observed;
  std::optional<RunStage> stage;  // That the tensors belong to, if the run has several.
  std::optional<Error> error;
  std::string problem;  // Why the backend did not start.
  ReproducerLines lines;
};

// What a backend's file declares, and what its Python offers.
struct Description {
  std::string python;
  bool hasTorch = false;
  std::string problem;  // Why the file cannot be used. It completes "the backend NAME ...".
  // The framework first. A missing module has an empty version.
  std::vector<std::pair<std::string, std::string>> versions;
  std::vector<LeakProbe> leakProbes;
  BackendInfo info;
  bool needsCommand = false;
  double compileSlowdown = 1;
  // Defaults for --ops and --dtypes.
  std::string operators;
  std::string dtypes;
};

// Both throw BadInput for anything else.
Reply parseReply(std::string_view body);
Description parseDescription(std::string_view body);

// Without colours and tracebacks. ClusterFuzz would take a traceback for our own crash.
std::string plainText(std::string_view text);

}  // namespace opdrift::python
