// A generic call as a function of its operands, in ATen calls. The executor runs it, and a script
// prints it.
#pragma once

#include "core/graph/graph.h"
#include "core/ir/experiment.h"

namespace opdrift {

struct LoweredCall {
  struct Line {
    AtenCall call;
    TensorRef result;
    int results = 1;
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
};

LoweredCall lowerGenericCall(const Graph& graph, ValueId id, CallStyle style,
                             std::string_view device);

}  // namespace opdrift
