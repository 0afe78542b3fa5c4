// The crash oracle: signals, hangs, and errors on valid programs.
#pragma once

#include "oracles/oracle.h"

namespace opdrift {

inline constexpr std::string_view kInvalidDetail = "invalid";
inline constexpr std::string_view kInvalidBackwardDetail = "invalid_backward";
inline constexpr std::string_view kOverwriteDetail = "overwrite";
inline constexpr std::string_view kEmulatedNotice =
    "PyTorch's CUDA code ran on the CPU. This has not been seen on a GPU.";

// These three allocate nothing, so a signal handler may call them.
std::string_view operatorAt(const Graph& graph, ValueId node, Phase phase);
// The signature's detail for a failure at this node. A missing check of arguments is another fault
// than a crash on valid ones.
std::string_view detailAt(const Graph& graph, ValueId node, Phase phase);
std::string_view placeOf(Phase phase);

// A run that ended at this place. `what` completes "the forward pass ...".
Finding stoppedAt(FindingKind kind, const Graph& graph, std::string_view backend, ValueId node,
                  Phase phase, std::string_view what);

Finding endedAt(const Graph& graph, std::string_view backend, ValueId node, Phase phase,
                Ending ending);

// The first line of a finding's message, less our own words on how the call was made.
std::string backendsWordsIn(std::string_view message);

// Nothing for a run that finished, or that the backend does not support.
std::optional<Finding> judgeFailure(const Graph& graph, const Run& run);

class CrashOracle : public Oracle {
 public:
  void judge(const Trial& trial, std::vector<Finding>& findings) override;
};

}  // namespace opdrift
