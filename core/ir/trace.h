// What one run of a program computed.
#pragma once

#include <memory>
#include <optional>

#include "core/ir/emulation.h"
#include "core/ir/program.h"

namespace opdrift {

using SharedTensor = std::shared_ptr<const HostTensor>;

// `waiting` is for a device that was given the whole program, and may be anywhere in it.
enum class Phase : std::uint8_t { idle, transfer, forward, backward, waiting };

// Why a run stopped early.
struct Failure {
  enum class Cause : std::uint8_t {
    unsupported,  // The backend lacks this operator or dtype, or the memory. No finding.
    refused,      // It raised an error.
    deviceLost,   // A sticky error: the process can no longer use the device.
    overran,      // A canary in the device's memory was overwritten.
    overwrote,    // An operand of the node has changed.
    // These two come only from the emulated GPU, and leave it usable.
    strayed,
    asserted,
    // These three come only from a backend in another process.
    died,
    hung,
    leaked,
  };

  Cause cause;
  ValueId node;
  Phase phase;
  std::string message;
  std::string stage;         // Of a backend that works in several, such as "exporter".
  int operand = 0;           // The one that was overwritten.
  int signal = 0;            // That another process died of.
  bool wasWithheld = false;  // We never gave the backend the program.
};

// Which of a node's tensors is meant.
enum class TensorRole : std::uint8_t { result, laterResult, operandGradient, totalGradient };

// One of the runs that a backend which compiles makes of a program.
struct RunStage {
  enum class Role : std::uint8_t {
    judged,
    eager,    // If it is wrong too, the fault is not the compiler's.
    witness,  // If it is wrong too, the fault lies in the stage whose name it bears.
  };

  std::string name;  // The detail of a finding in it.
  Role role = Role::judged;
  bool hasGradients = true;
  bool ranNothing = false;  // It only compiled.
};

struct Trace {
  // Whatever the run did not get to is null.
  struct Entry {
    SharedTensor value;
    std::vector<SharedTensor> laterResults;  // Empty until the node has run.
    SharedTensor cotangent;
    SharedTensor gradient;
    // For a node: what it alone adds to the gradient of each operand.
    std::vector<SharedTensor> operandGradients;
    bool accepted = false;  // For an invalid call: it raised no error.
    // For an invalid call: it asks for a huge tensor, or in a starting trace that it might.
    bool exhaustsMemory = false;
    LayoutKind layout = LayoutKind::contiguous;
    std::optional<LayoutKind> gradientLayout;
  };

  std::vector<Entry> entries;
  std::optional<Failure> failure;
  std::optional<Emulation> emulation;
  // A backend that compiles runs a program in several stages, each with a trace of its own.
  RunStage stage;
  std::vector<Trace> stages;

  const Entry& operator[](ValueId id) const { return entries[id]; }
  Entry& operator[](ValueId id) { return entries[id]; }
};

// The trace before any node has run: the inputs and the cotangents.
Trace startingTrace(const Program& program);

}  // namespace opdrift
