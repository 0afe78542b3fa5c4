// What a worker is sent. python/opdrift/worker/program.py reads it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "core/backends/python/protocol.h"
#include "core/backends/python/spec.h"
#include "core/graph/graph.h"
#include "core/ir/experiment.h"

namespace opdrift::python {

nlohmann::json toJson(const Spec& spec);

// The graph, lowered as this backend needs it. It holds none of the inputs' values.
nlohmann::json programFor(const Graph& graph, const Description& backend);

// The generic calls as a function, and what is to be done with it. `buffers` gets its operands.
nlohmann::json experimentFor(const Graph& graph, const Experiment& experiment,
                             const Description& backend, std::string& buffers);

// The storage of each input and then of each cotangent, as float64. Gaps hold NaN.
std::string buffersOf(const Graph& graph, const Trace& start);

}  // namespace opdrift::python
