#include "core/generate/call_options.h"

#include <utility>

#include "core/generate/tensors.h"
#include "core/ir/edit.h"
#include "core/ops/attributes.h"
#include "core/ops/call_builder.h"

namespace opdrift {
namespace {

std::optional<Graph::Value> valueIfValid(const Graph& graph, const Node& node) {
  try {
    return graph.check(node);
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

Index drawWrongNumber(Rng& rng) {
  return rng.oneOf<Index>({0, 0, -1, -1, -2, 100, INT32_MAX, Index{INT32_MAX} + 1, INT32_MIN,
                           Index{1} << 32U, Index{1} << 62U, INT64_MAX, INT64_MAX, INT64_MIN});
}

Shape drawWrongShape(Rng& rng, Shape shape) {
  if (shape.empty() || rng.chance(0.1)) {
    shape.insert(shape.begin() + rng.between(0, std::ssize(shape)), rng.between(0, 2));
  } else if (const auto size = shape.begin() + rng.below(std::ssize(shape)); rng.chance(0.1)) {
    shape.erase(size);
  } else {
    *size = rng.oneOf<Index>({0, 1, *size / 2, *size + 1, 2 * *size, 4 * *size + 64});
  }
  return shape;
}

// False if the operator has no attribute of whole numbers.
bool makeAttributesInvalid(Rng& rng, const OpDef& op, Node& node) {
  const std::unique_ptr<BoundOp> boundOp = bindAttributes(op, node.attributes);
  std::vector<Index*> numbers;
  for (const Field& field : boundOp->fields()) {
    if (Index* const* one = std::get_if<Index*>(&field.member)) numbers.push_back(*one);
    if (Shape* const* list = std::get_if<Shape*>(&field.member)) {
      for (Index& entry : **list) numbers.push_back(&entry);
    }
  }
  if (numbers.empty()) return false;
  // Checks are often sound one by one, and overflow together.
  bool drewZero = false;
  do {
    const Index wrong = *rng.pick(numbers) = drawWrongNumber(rng);
    drewZero = drewZero || wrong == 0;
  } while (rng.chance(0.5));
  // An empty result may be right, and then a loop over a huge axis of it would pass for a hang.
  if (drewZero) {
    for (Index* number : numbers) *number = std::min<Index>(*number, 100);
  }
  node.attributes = attributesOf(op, *boundOp);
  return true;
}

}  // namespace

void drawCallOptions(Rng& rng, const Graph& graph, const BackendCapabilities& capabilities,
                     Node& node) {
  const OpDef& op = findOperator(node.op);
  const double roll = rng.unit();
  CallOptions callOptions;
  if (roll < 0.08 && (op.variants & kOut) != 0 && capabilities.outVariants)
    callOptions.via = CallVariant::out;
  if (roll >= 0.08 && roll < 0.18 && (op.variants & kInPlace) != 0)
    callOptions.via = CallVariant::inPlace;
  if (roll >= 0.18 && roll < 0.28 && op.hasBackwardOperator() && capabilities.rawCalls)
    callOptions.via = CallVariant::backward;
  if (callOptions.via == CallVariant::plain) return;
  const std::optional<Graph::Value> value = valueIfValid(graph, node);
  if (!value || value->boundOp->inPlace()) return;
  if (callOptions.via == CallVariant::inPlace && value->type != graph[node.operands[0]].type)
    return;
  if (callOptions.via == CallVariant::backward && !graph[node.operands[0]].needsGrad) return;
  if (callOptions.via != CallVariant::inPlace)
    callOptions.layout = drawLayout(rng, value->type.shape);
  callOptions.layout.expanded.clear();
  node.callOptions = callOptions;
}

void drawSurroundings(Rng& rng, const BackendCapabilities& capabilities, CallOptions& callOptions) {
  if (capabilities.compiles && rng.chance(0.1))
    callOptions.within = rng.oneOf({ControlFlow::branch, ControlFlow::loop});
  if (capabilities.leakProbes.empty() || !rng.chance(0.25)) return;
  callOptions.ask =
      rng.chance(0.2) ? LeakProbe{LeakProbe::Of::call} : rng.pick(capabilities.leakProbes);
}

void drawLeadingZeroRows(Rng& rng, const Graph& graph, Node& node) {
  node.callOptions.leadingZeroRows = 1;
  const std::optional<Graph::Value> value = valueIfValid(graph, node);
  node.callOptions.leadingZeroRows = 0;
  if (!value) return;
  const TensorType& self = graph[node.operands[0]].type;
  const Index rows = (Index{1} << rng.between(31, 32)) / longestRow(self, value->type);
  node.callOptions.leadingZeroRows = rows + 1 - rng.below(self.size(0));
}

std::optional<Input> makeInvalid(Rng& rng, const Graph& graph, Node& node) {
  const OpDef& op = findOperator(node.op);
  const std::optional<Graph::Value> value = valueIfValid(graph, node);
  if (value && op.hasBackwardOperator() && rng.chance(0.6)) {
    const bool hasSaved = backwardReadsSaved(*value->boundOp, graph.operandsOf(node), value->type);
    node.callOptions = {CallVariant::backward,
                        {},
                        hasSaved && rng.chance(0.5) ? Invalid::saved : Invalid::gradient,
                        drawWrongShape(rng, value->type.shape)};
    return std::nullopt;
  }
  node.callOptions.invalid = Invalid::attributes;
  if (rng.chance(0.6) && makeAttributesInvalid(rng, op, node)) return std::nullopt;
  node.callOptions.invalid = Invalid::shapes;
  ValueId& operand = node.operands[rng.below(std::ssize(node.operands))];
  Input misfit = *graph.program()[std::exchange(operand, -1)].input();
  misfit.contents.layout = {};
  resize(misfit, drawWrongShape(rng, misfit.type.shape));
  return misfit;
}

}  // namespace opdrift
