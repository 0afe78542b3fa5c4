#include "core/generate/ways.h"

#include <utility>

#include "core/generate/tensors.h"
#include "core/ir/edit.h"
#include "core/ops/attributes.h"
#include "core/ops/spelling.h"

namespace opdrift {
namespace {

std::optional<Graph::Value> valueIfValid(const Graph& graph, const Node& node) {
  try {
    return graph.check(node);
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

Index drawWrongNumber(Dice& dice) {
  return dice.oneOf<Index>({0, 0, -1, -1, -2, 100, INT32_MAX, Index{INT32_MAX} + 1, INT32_MIN,
                            Index{1} << 32U, Index{1} << 62U, INT64_MAX, INT64_MAX, INT64_MIN});
}

Shape drawWrongShape(Dice& dice, Shape shape) {
  if (shape.empty() || dice.chance(0.1)) {
    shape.insert(shape.begin() + dice.between(0, std::ssize(shape)), dice.between(0, 2));
  } else if (const auto size = shape.begin() + dice.below(std::ssize(shape)); dice.chance(0.1)) {
    shape.erase(size);
  } else {
    *size = dice.oneOf<Index>({0, 1, *size / 2, *size + 1, 2 * *size, 4 * *size + 64});
  }
  return shape;
}

// False if the operator has no attribute of whole numbers.
bool spoilAttributes(Dice& dice, const Operator& op, Node& node) {
  const std::unique_ptr<Operation> operation = bindAttributes(op, node.attributes);
  std::vector<Index*> numbers;
  for (const Field& field : operation->fields()) {
    if (Index* const* one = std::get_if<Index*>(&field.member)) numbers.push_back(*one);
    if (Shape* const* list = std::get_if<Shape*>(&field.member)) {
      for (Index& entry : **list) numbers.push_back(&entry);
    }
  }
  if (numbers.empty()) return false;
  // Checks are often sound one by one, and overflow together.
  bool drewZero = false;
  do {
    const Index wrong = *dice.pick(numbers) = drawWrongNumber(dice);
    drewZero = drewZero || wrong == 0;
  } while (dice.chance(0.5));
  // An empty result may be right, and then a loop over a huge axis of it would pass for a hang.
  if (drewZero) {
    for (Index* number : numbers) *number = std::min<Index>(*number, 100);
  }
  node.attributes = attributesOf(op, *operation);
  return true;
}

}  // namespace

void drawWay(Dice& dice, const Graph& graph, const Repertoire& repertoire, Node& node) {
  const Operator& op = findOperator(node.op);
  const double roll = dice.unit();
  Way way;
  if (roll < 0.08 && (op.forms & kOut) != 0 && repertoire.outForms) way.via = Via::out;
  if (roll >= 0.08 && roll < 0.18 && (op.forms & kInPlace) != 0) way.via = Via::inPlace;
  if (roll >= 0.18 && roll < 0.28 && !op.backward.empty() && repertoire.rawCalls)
    way.via = Via::backward;
  if (way.via == Via::plain) return;
  const std::optional<Graph::Value> value = valueIfValid(graph, node);
  if (!value || value->operation->inPlace()) return;
  if (way.via == Via::inPlace && value->type != graph[node.operands[0]].type) return;
  if (way.via == Via::backward && !graph[node.operands[0]].needsGrad) return;
  if (way.via != Via::inPlace) way.layout = drawLayout(dice, value->type.shape);
  way.layout.expanded.clear();
  node.way = way;
}

void drawSurroundings(Dice& dice, const Repertoire& repertoire, Way& way) {
  if (repertoire.compiles && dice.chance(0.1))
    way.within = dice.oneOf({Within::branch, Within::loop});
  if (repertoire.queries.empty() || !dice.chance(0.25)) return;
  way.ask = dice.chance(0.2) ? Query{Query::Of::call} : dice.pick(repertoire.queries);
}

void drawRowsBefore(Dice& dice, const Graph& graph, Node& node) {
  node.way.rowsBefore = 1;
  const std::optional<Graph::Value> value = valueIfValid(graph, node);
  node.way.rowsBefore = 0;
  if (!value) return;
  const TensorType& subject = graph[node.operands[0]].type;
  const Index rows = (Index{1} << dice.between(31, 32)) / longestRow(subject, value->type);
  node.way.rowsBefore = rows + 1 - dice.below(subject.size(0));
}

std::optional<Input> spoil(Dice& dice, const Graph& graph, Node& node) {
  const Operator& op = findOperator(node.op);
  const std::optional<Graph::Value> value = valueIfValid(graph, node);
  if (value && !op.backward.empty() && dice.chance(0.6)) {
    const bool hasSaved =
        readsSaved(value->operation->atenBackward(graph.operandsOf(node), value->type));
    node.way = {Via::backward,
                {},
                hasSaved && dice.chance(0.5) ? Invalid::saved : Invalid::gradient,
                drawWrongShape(dice, value->type.shape)};
    return std::nullopt;
  }
  node.way.invalid = Invalid::attributes;
  if (dice.chance(0.6) && spoilAttributes(dice, op, node)) return std::nullopt;
  node.way.invalid = Invalid::shapes;
  ValueId& operand = node.operands[dice.below(std::ssize(node.operands))];
  Input misfit = *graph.program()[std::exchange(operand, -1)].input();
  misfit.contents.layout = {};
  resize(misfit, drawWrongShape(dice, misfit.type.shape));
  return misfit;
}

}  // namespace opdrift
