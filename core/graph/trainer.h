// Turns training into a series of plain programs, so that each is judged and reported as any other.
#pragma once

#include "core/graph/graph.h"
#include "core/ir/trace.h"

namespace opdrift {

class Trainer {
 public:
  // The graph must outlive it. Its own run is the first of the series.
  explicit Trainer(const Graph& graph);

  // The update that follows a run of the model, or the model on the parameters that an update gave.
  // Nothing after the last step. Throws BadInput if the parameters no longer suit the model.
  std::optional<Graph> after(const Trace& trace);

 private:
  struct Parameter {
    ValueId id;
    std::vector<Values> state;  // The parameter itself, and then the optimizer's buffers.
    ValueId update = -1;
  };

  Graph updateAfter(const Trace& model);
  Graph modelAfter(const Trace& update);
  Input inputOf(const Parameter& parameter, const Values& values) const;

  const Graph& graph_;
  std::vector<Parameter> parameters_;
  Index programs_ = 0;
};

// One run of the program, with the parameters as they are written.
Graph untrained(const Graph& graph);

}  // namespace opdrift
