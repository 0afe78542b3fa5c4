// The crash oracle: signals, hangs, and errors on valid programs.
#pragma once

#include "core/graph/graph.h"
#include "oracles/finding.h"
#include "oracles/run.h"

namespace opdrift {

inline constexpr std::string_view kHangMessage = "did not finish within --hang-seconds";
inline constexpr std::string_view kOverrunMessage = "wrote outside the memory of a tensor";
inline constexpr std::string_view kInvalidDetail = "invalid";
inline constexpr std::string_view kInvalidBackwardDetail = "invalid_backward";
inline constexpr std::string_view kOverwriteDetail = "overwrite";
inline constexpr std::string_view kEmulatedNotice =
    "PyTorch's CUDA code ran on the CPU. This has not been seen on a GPU.";
inline constexpr std::string_view kOutOfMemoryMessage = "ran out of memory";

// These three allocate nothing, so a signal handler may call them.
std::string_view operatorAt(const Graph& graph, ValueId node, Phase phase);
// The signature's detail for a failure at this node. A missing check of arguments is another fault
// than a crash on valid ones.
std::string_view detailAt(const Graph& graph, ValueId node, Phase phase);
std::string_view placeOf(Phase phase);

// A run that ended at this place. `what` completes "the forward pass ...".
Finding stoppedAt(FindingKind kind, const Graph& graph, std::string_view backend, ValueId node,
                  Phase phase, std::string_view what);

// Nothing for a run that finished, or that the backend does not support.
std::optional<Finding> judgeFailure(const Graph& graph, const Run& run);

}  // namespace opdrift
