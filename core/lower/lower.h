// A graph as a flat list of calls. The executor runs the list, the scripts print it, and a Python
// worker receives it, so what a way of calling means is decided here alone. A generic call has no
// steps here: see generic_call.h.
#pragma once

#include "core/graph/graph.h"
#include "core/ir/trace.h"

namespace opdrift {

struct Step {
  // A new tensor. Unless it is zeroed, it holds nothing that a kernel may use.
  struct Empty {
    TensorType type;
    Layout layout;
    bool isZeroed = false;
  };
  // A copy that an in-place call may overwrite.
  struct WritableCopy {
    TensorRef of;
  };
  // A view of a shared operand, whose gradient is this node's part of that operand's.
  struct Alias {
    TensorRef of;
    int operand;
  };
  struct Seed {
    Index seed;
  };

  Phase phase;
  std::variant<AtenCall, PythonCall, Empty, WritableCopy, Alias, Seed> action;
  TensorRef result;
  int results = 1;
  bool isSetUp = false;      // An ATen call that only prepares or trims the operator's own.
  std::string_view purpose;  // Ends its result's name, if that is no node's own.
};

struct Lowered {
  struct Value {
    TensorRef tensor;
    std::vector<TensorRef> laterResults;
    std::vector<TensorRef> operands;  // As the node is given them, before any copy.
    std::vector<int> aliasedOperands;
    // An invalid node's forward steps may go on with a call of its backward operator.
    int firstStep = 0;
    int endOfForward = 0;
    // For via=backward, the steps that follow make `directGradient` from `gradOutput`.
    int endOfBackward = 0;
    TensorRef gradOutput;
    TensorRef directGradient;
  };

  std::span<const Step> forwardOf(ValueId id) const {
    return {steps.begin() + values[id].firstStep, steps.begin() + values[id].endOfForward};
  }
  std::span<const Step> backwardOf(ValueId id) const {
    return {steps.begin() + values[id].endOfForward, steps.begin() + values[id].endOfBackward};
  }

  std::vector<Value> values;  // One for each of the graph's.
  std::vector<bool> reached;  // Graph::reachedByBackward().
  std::vector<Step> steps;
  int tensors = 0;
};

struct LoweringOptions {
  // When an in-place call gets a copy of its operand.
  enum class Copies : std::uint8_t {
    always,
    unlessSpareInput,
    unlessPrivate,  // Not where it writes memory that nothing else reads, even through a view.
  };

  Copies copies = Copies::always;
  bool usesPythonApi = false;  // For plain, valid calls.
  // With calls in place of Empty, WritableCopy and Alias, which only our own executor knows.
  bool isPortable = false;
  // Which operands' own parts of a gradient will be read. By default all.
  std::function<bool(Use)> readsGradientOf;
};

Lowered lower(const Graph& graph, const LoweringOptions& options = {});

// A name for each tensor, after plainNames(). A program's own names might clash with a keyword.
std::vector<std::string> tensorNames(const Graph& graph, const Lowered& lowered);

// A portable step as Python makes it. TorchScript and old releases can only choose an overload
// themselves.
PythonCall inPython(const Step& step, bool namesOverload);

// Whether a call is made only for what it writes.
bool isStatement(const Step& step, const Lowered::Value& value);

}  // namespace opdrift
