// One more run of a program's generic calls, which an oracle asks of a backend.
#pragma once

#include "core/ir/trace.h"

namespace opdrift {

enum class CallStyle : std::uint8_t {
  asWritten,  // With the program's layouts, storage, variant and threads, on the backend's device.
  eager,      // The same with no compiler, and for the linked LibTorch on the CPU.
  // The rest are functional calls on dense, contiguous tensors, on one thread of the CPU, or on the
  // device for an operator that the CPU lacks.
  plain,
  float64,  // With that in place of every float dtype.
  meta,
  decomposed,  // By PyTorch's decomposition, which only Python has.
};

inline bool keepsLayouts(CallStyle style) { return style <= CallStyle::eager; }

// Each makes a new function of the operands that are marked `grad`.
enum class Transform : std::uint8_t {
  forward,  // The Jacobian times direction() of each operand.
  reverse,  // direction() of each float result, times the Jacobian.
  vmap,     // The call in the middle of a batch of three.
};

// From the inside out. Empty for a check that differentiates nothing.
std::vector<Transform> modesOf(CrossCheck check);

// Each tensor at each depth of a derivative has a direction of its own.
inline Index saltOf(std::size_t depth, std::size_t tensor) {
  return static_cast<Index>(1 + 101 * depth + 17 * tensor);
}
// cos((i + salt)^2), which is as good as random, and one line of Python.
Values direction(Index elements, Index salt);

struct Experiment {
  CallStyle style;
  std::vector<SharedTensor> operands;  // One for each of GenericCalls::inputs.
  std::vector<Transform> transforms;
  bool zeroesNewMemory = false;  // In place of NaN, so that what is never written differs.
};

struct Observation {
  enum class Status : std::uint8_t {
    returned,
    refused,
    unsupported,  // It says that it lacks this dtype, layout, derivative or kernel.
    tooLarge,
    failedInside,  // An internal assertion.
  };

  Status status = Status::returned;
  std::string message;
  // Dense and real: a complex tensor has a last axis of two. Null for a derivative that is not
  // defined. On the meta device they have no values.
  std::vector<SharedTensor> results;
  std::vector<SharedTensor> identities;  // Pairs that should be equal.
  // For Transform::reverse: whether each result of the function inside it has a derivative.
  std::vector<bool> isDifferentiable;
  std::optional<Failure> failure;  // What went wrong with memory.

  static Observation ofError(std::string_view message);
  bool hasReturned() const { return status == Status::returned; }
};

}  // namespace opdrift
