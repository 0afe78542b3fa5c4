// Bounds for the ends of a graph, for a backend that shows nothing in between. docs/backends.md
// explains the method.
#pragma once

#include "core/ir/trace.h"
#include "core/ops/graph.h"

namespace opdrift {

class CarriedBounds {
 public:
  struct Terms {
    bool cuda = false;
    bool strict = false;
    bool definesNonFinite = true;  // Whether the backend promises anything for NaN and infinities.
  };

  // The graph and the trace must outlive it.
  CarriedBounds(const Graph& graph, const Trace& start, Terms terms);

  // Runs the graph again with every result moved by its bound, until there have been `count` such
  // runs. Each can only widen the bounds.
  void probe(int count);

  Precision precisionOf(ValueId id) const {
    return {graph_[id].type.dtype, terms_.cuda, terms_.strict};
  }
  Estimate result(ValueId id) const { return widened(results_[id]); }
  Estimate gradient(ValueId id) const;

 private:
  struct Envelope {
    Estimate own;
    Values spread;         // How far the probes moved each element.
    Doubts inherited = 0;  // From any element of any tensor upstream.
  };
  class Walk;

  static Estimate widened(const Envelope& envelope);

  const Graph& graph_;
  const Trace& start_;
  Terms terms_;
  std::vector<Envelope> results_;
  std::vector<Envelope> gradients_;
  Doubts backwardDoubts_ = 0;
  int probes_ = 0;
};

}  // namespace opdrift
