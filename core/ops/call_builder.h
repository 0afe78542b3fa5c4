// Collects the ATen calls that one node stands for, and fills in their arguments.
#pragma once

#include "core/ops/registry.h"

namespace opdrift {

class CallBuilder {
 public:
  struct Entry {
    AtenCall call;
    TensorRef result;
    int results;
  };
  // What a backward operator may be given besides the operands.
  struct Saved {
    TensorRef gradOutput;
    TensorRef output;
    TensorRef indices;
    Shape inputSizes;
  };

  // New tensors are numbered from `firstFree`.
  CallBuilder(const BoundOp& op, std::vector<TensorRef> operands, int firstFree,
              Saved saved = {{}, {}, {}, {}});

  // Adds a call, and returns the first of its results.
  TensorRef operator()(AtenCall call, int results = 1);
  // The same for a backward operator that takes an `output_mask`, last.
  TensorRef firstGradientOf(AtenCall call, int gradients);

  const std::vector<TensorRef>& operands() const { return operands_; }
  // With the arguments that it takes by default, if it lists none: the operands, then the
  // attributes.
  AtenCall completed(AtenCall call) const;
  PythonCall completed(PythonCall call) const;

  PythonCall resolved(PythonCall call) const;
  std::vector<Entry>& entries() { return entries_; }
  bool reads(TensorRef tensor) const;

 private:
  Argument::Value valueNamed(std::string_view name) const;
  void resolve(Arguments& arguments) const;

  const BoundOp& op_;
  Fields fields_;
  std::vector<TensorRef> operands_;
  int firstFree_;
  Saved saved_;
  std::vector<Entry> entries_;
};

// Whether the node's backward operator is given the forward call's result or indices.
bool backwardReadsSaved(const BoundOp& op, Operands operands, const TensorType& result);

}  // namespace opdrift
