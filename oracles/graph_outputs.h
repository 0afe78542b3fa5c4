// The output, loss and gradient oracles for a backend that fuses nodes, and so shows only the ends
// of a graph. A finding is attributed to the node at that end, until the graph has been narrowed.
#pragma once

#include <deque>

#include "core/reference/propagated.h"
#include "oracles/oracle.h"

namespace opdrift {

class GraphOutputsOracle : public Oracle {
 public:
  explicit GraphOutputsOracle(bool strict) : strict_(strict) {}

  // Finds the first wrong tensor of the first wrong stage.
  void judge(const Trial& trial, std::vector<Finding>& findings) override;

 private:
  struct Reference {
    std::string key;
    Graph graph;
    Trace start;
    PropagatedBounds bounds;

    Reference(std::string name, const Trial& trial, PropagatedBounds::Terms terms)
        : key(std::move(name)),
          graph(trial.graph),
          start(trial.start),
          bounds(graph, start, terms) {}
  };

  PropagatedBounds& boundsFor(const Trial& trial);

  bool strict_;
  // A program is judged in its batch, and then again as an input. Probes are dear, so they are
  // kept.
  std::deque<Reference> recent_;
};

}  // namespace opdrift
