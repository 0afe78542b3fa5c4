#include "core/generate/generic/sequence.h"

#include <algorithm>

#include "core/generate/generic/sample.h"
#include "core/graph/generic_call.h"
#include "core/ir/edit.h"
#include "core/ops/generic/operators.h"

namespace opdrift {
namespace {

bool isView(const Overload& overload) { return overload.isView; }
bool isWrite(const Overload& overload) {
  return overload.inPlace && (overload.isPointwise || overload.name == "copy");
}

// A call of a selected operator, on tensors of one float dtype.
std::optional<Graph> drawCall(bool (*suits)(const Overload&), const GeneratorConfig& config,
                              Rng& rng) {
  constexpr int kTries = 400;
  for (int tries = 0; tries < kTries; ++tries) {
    const GenericOperator& op = config.drawGenericOperator(rng);
    if (op.constraints.has(Trait::strided) || std::ranges::none_of(op.overloads, suits)) continue;
    std::optional<Graph> graph = generateGenericCall(op, config, rng);
    if (graph && suits(*(*graph)[graph->lastNode()].overload) &&
        isFloat(mainDType(graph->program())) &&
        !hasWrapper(*graph->program().back().node(), Wrapper::complex))
      return graph;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Graph> generateSequence(const GeneratorConfig& config, Rng& rng) {
  const std::optional<Graph> view = drawCall(isView, config, rng);
  if (!view || view->size() != 2) return std::nullopt;
  Program program;
  const auto append = [&](std::variant<Input, Node> definition) {
    program.push_back({unusedName(program), std::move(definition)});
    return static_cast<ValueId>(program.size()) - 1;
  };
  // Two bases with a view each. A write reads only from the other, so that nothing overlaps.
  std::array<std::array<ValueId, 2>, 2> tensors{};
  for (std::array<ValueId, 2>& side : tensors) {
    Input base = plainInput((*view)[0].type);
    base.contents.layout = view->program()[0].input()->contents.layout;
    base.contents.layout.expanded.clear();
    base.contents.fill.seed = rng.below(100000);
    side[0] = append(std::move(base));
    Node node = *view->program()[1].node();
    node.operands = {side[0]};
    node.callOptions = {};
    side[1] = append(std::move(node));
  }
  for (Index writes = rng.between(1, 3); writes > 0; --writes) {
    const std::optional<Graph> write = drawCall(isWrite, config, rng);
    if (!write) return std::nullopt;
    Node node = *write->program().back().node();
    const Index side = rng.below(2);
    const Index level = rng.chance(0.7) ? 1 : 0;
    std::ranges::fill(node.operands, tensors[1 - side][level]);
    node.operands[0] = tensors[side][level];
    node.callOptions.via = rng.chance(0.85) ? CallVariant::inPlace : CallVariant::plain;
    append(std::move(node));
  }
  try {
    return Graph(std::move(program));
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

}  // namespace opdrift
