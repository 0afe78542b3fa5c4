// Bounds for the ends of a graph, for a backend that shows nothing in between. docs/backends.md
// explains the method.
#pragma once

#include "core/graph/graph.h"
#include "core/ir/trace.h"

namespace opdrift {

class PropagatedBounds {
 public:
  struct Terms {
    bool cuda = false;
    bool strict = false;
    bool definesNonFinite = true;  // Whether the backend promises anything for NaN and infinities.
  };

  // The graph and the trace must outlive it.
  PropagatedBounds(const Graph& graph, const Trace& start, Terms terms);

  // Runs the graph again with every result moved by its bound, until there have been `count` such
  // runs. Each can only widen the bounds.
  void probe(int count);
  // The same for the bound of this result alone, which needs less.
  void probeResult(ValueId id, int count);

  Precision precisionOf(ValueId id) const {
    return {graph_[id].type.dtype, terms_.cuda, terms_.strict};
  }
  ExpectedTensor result(ValueId id) const { return widened(results_[id]); }
  ExpectedTensor gradient(ValueId id) const;

 private:
  struct Envelope {
    ExpectedTensor own;
    Values spread;                   // How far the probes moved each element.
    UncertaintyFlags inherited = 0;  // From any element of any tensor upstream.
    int conventions = 1;
  };
  class Walk;

  static ExpectedTensor widened(const Envelope& envelope);

  const Graph& graph_;
  const Trace& start_;
  Terms terms_;
  std::vector<Envelope> results_;
  std::vector<Envelope> gradients_;
  UncertaintyFlags backwardUncertainties_ = 0;
  int probes_ = 0;
  int forwardProbes_ = 0;
};

}  // namespace opdrift
