// Applies the operators' float64 rules to a graph.
#pragma once

#include <list>

#include "core/graph/graph.h"
#include "core/ir/trace.h"

namespace opdrift {

// What one node should have made of the values in one trace. Each estimate lasts until the next.
class NodeReference {
 public:
  NodeReference(const Graph& graph, const Trace& trace, ValueId id, const Precision& precision,
                ExpectedTensor& buffer);

  NodeReference(const NodeReference&) = delete;
  NodeReference& operator=(const NodeReference&) = delete;

  // Of the last estimate.
  const Precision& precision() const { return precision_; }
  int conventions() const;
  const ExpectedTensor& result(int convention = 0);
  const ExpectedTensor& laterResult(int number, Index elements);
  const ExpectedTensor& gradient(int operand, int convention = 0);

 private:
  void setConvention(int convention);
  void finishIntegers();

  const BoundOp& boundOp_;
  bool isDetached_;
  const Trace::Entry& entry_;
  Precision precision_;
  std::vector<const HostTensor*> given_;
  std::list<HostTensor> converted_;  // The operands whose values their promotion rounds.
  bool isPastExact_ = false;
  Evaluation evaluation_;
  ExpectedTensor& buffer_;
};

// The sum of what a value's cotangent and its consumers add to its gradient.
void expectTotalGradient(const Graph& graph, const Trace& trace, ValueId id,
                         const Precision& precision, ExpectedTensor& out);

// Runs the whole graph in float64 from a starting trace, with no rounding between nodes.
Trace runReference(const Graph& graph, Trace trace);

}  // namespace opdrift
