#include "core/generate/reseed.h"

namespace opdrift {

std::optional<Graph> reseeded(const Graph& graph, int round) {
  Program program = graph.program();
  program[0].training.reset();
  bool changed = false;
  for (Statement& statement : program) {
    Input* tensor = statement.cotangent ? &*statement.cotangent : statement.input();
    if (tensor == nullptr || !tensor->contents.fill.isRandom()) continue;
    Index& seed = tensor->contents.fill.seed;
    seed = static_cast<Index>(mix(mix(seed) + round) % INT32_MAX);
    changed = true;
  }
  try {
    return changed ? std::optional(Graph(std::move(program))) : std::nullopt;
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

}  // namespace opdrift
