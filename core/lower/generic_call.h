// A program's generic calls as one function, in ATen calls. The executor runs it, a Python worker
// receives it, and a script prints it.
#pragma once

#include "core/graph/graph.h"
#include "core/ir/experiment.h"

namespace opdrift {

struct LoweredCall {
  struct Line {
    AtenCall call;
    TensorRef result;
    int results = 1;
    bool isOwn = false;  // The operator's own call.
  };

  // Returns the first of the call's results.
  TensorRef add(AtenCall call, int results = 1);
  TensorRef add(const char* name, Arguments arguments) { return add({name, std::move(arguments)}); }

  // The operands are the first tensors.
  int tensors = 0;
  std::vector<Line> lines;
  // If the last line has no `results` of its own, all that it returns comes before these.
  std::vector<TensorRef> results;
  // Pairs that the operator's definition makes equal.
  std::vector<TensorRef> identities;
  std::vector<bool> isWritten;  // For each operand.
  bool isRandom = false;
};

LoweredCall lowerGenericCalls(const Graph& graph, CallStyle style, std::string_view device);

struct OperandPlacement {
  Layout layout;
  std::size_t sameAs;  // An input that is given twice is one tensor.
};
std::vector<OperandPlacement> placeOperands(const Graph& graph, const Experiment& experiment);

// A name for each tensor: a0 and so on for the operands, and then t0 and so on.
std::vector<std::string> tensorNames(const LoweredCall& lowered);
// TorchScript can only choose an overload itself.
PythonCall inPython(const AtenCall& call, bool namesOverload);

}  // namespace opdrift
