// Applies the operators' float64 rules to a graph.
#pragma once

#include <list>

#include "core/ir/trace.h"
#include "core/ops/graph.h"

namespace opdrift {

// What one node should have made of the values in one trace. Each estimate lasts until the next.
class NodeReference {
 public:
  NodeReference(const Graph& graph, const Trace& trace, ValueId id, const Precision& precision,
                Estimate& buffer);

  NodeReference(const NodeReference&) = delete;
  NodeReference& operator=(const NodeReference&) = delete;

  // Of the last estimate.
  const Precision& precision() const { return precision_; }
  int readings() const;
  const Estimate& result(int reading = 0);
  const Estimate& indices();
  const Estimate& gradient(int operand, int reading = 0);

 private:
  void setReading(int reading);
  void finishWholeNumbers();

  const Operation& operation_;
  bool isDetached_;
  const Trace::Entry& entry_;
  Precision precision_;
  std::vector<const HostTensor*> given_;
  std::list<HostTensor> converted_;  // The operands whose values their promotion rounds.
  bool isPastExact_ = false;
  Evaluation evaluation_;
  Estimate& buffer_;
};

// The sum of what a value's cotangent and its consumers add to its gradient.
void expectTotalGradient(const Graph& graph, const Trace& trace, ValueId id,
                         const Precision& precision, Estimate& out);

// Runs the whole graph in float64 from a starting trace, with no rounding between nodes.
Trace runReference(const Graph& graph, Trace trace);

}  // namespace opdrift
