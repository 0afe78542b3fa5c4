#include "fuzz/target/features.h"

#include <algorithm>

#include "fuzz/target/counters.h"

namespace opdrift {
namespace {

template <class... Parts>
void count(Parts... parts) {
  std::uint64_t hash = 0;
  ((hash = mix(hash + 1 + static_cast<std::uint64_t>(parts))), ...);
  countFeature(hash);
}

// Below a vector, below a block or a warp's loop, or past those; and whether that axis is the last.
int shapeClass(const Shape& shape) {
  if (product(shape) <= 1) return static_cast<int>(product(shape));
  const auto longest = std::ranges::max_element(shape);
  if (*longest <= 16) return 2;
  return (*longest <= 256 ? 3 : 5) + (longest + 1 == shape.end() ? 1 : 0);
}

}  // namespace

void countSemanticFeatures(const Graph& graph, const Verdict& verdict) {
  constexpr double kShareSteps = 4;
  for (const cuda::Launch& launch : verdict.launches) count(hashOf(launch.kernel), 9);
  const Trace& trace = verdict.runs.front().trace;
  for (ValueId id = 0; id < graph.size(); ++id) {
    // A generic call is never mutated, so the corpus has no use for one.
    if (graph[id].op == nullptr || graph[id].isGeneric()) continue;
    const Node& node = *graph.program()[id].node();
    const std::uint64_t op = hashOf(node.op);
    const ValueId self = node.operands[0];
    // Pairs of these would keep ten times the programs, and find faults no sooner.
    count(op, 0, graph[self].type.dtype);
    count(op, 1, trace[self].layout);
    count(op, 2, shapeClass(graph[self].type.shape));
    for (const Attribute& attribute : node.attributes) {
      const auto* word = std::get_if<std::string>(&attribute.value);
      count(op, 3, hashOf(attribute.name) + (word != nullptr ? hashOf(*word) : 0));
    }
    count(op, 4, node.callOptions.via, node.callOptions.invalid);
    count(op, 5, verdict.errorToBoundRatios[id] * kShareSteps);
  }
}

}  // namespace opdrift
