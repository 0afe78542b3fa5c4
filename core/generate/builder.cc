#include "core/generate/builder.h"

#include <algorithm>

#include "core/generate/ways.h"
#include "core/ir/edit.h"
#include "core/ops/attributes.h"
#include "core/ops/kits/view.h"

namespace opdrift {
namespace {

// These keep the slowest program within a few milliseconds.
constexpr Index kMostTensorElements = 40000;
constexpr Index kMostProgramElements = 100000;
constexpr double kMostWork = 600000;
constexpr Index kMostElementsInTraining = 3000;

constexpr double kTrainingChance = 0.03;
constexpr double kWholeChance = 0.14;

// A layer of a real model gets so many times the usual elements, and work.
constexpr Index kLayerSize = 12;
constexpr double kLayerWork = 5;

// Large tensors are rare because they are slow, but the thresholds of kernels lie among them.
Index drawRoom(Dice& dice) {
  const double roll = dice.unit();
  if (roll < 0.70) return 400;
  return roll < 0.97 ? 4400 : 18000;
}

}  // namespace

Builder::Builder(const Selection& selection, Dice& dice, DType dtype)
    : selection_(selection),
      dice_(dice),
      dtype_(isFloat(dtype) ? dtype : selection.drawDType(dice)),
      wholeType_(isFloat(dtype) ? selection.drawWholeType(dice) : dtype),
      prefersWhole_(!isFloat(dtype)),
      temper_(drawTemper(dice)),
      room_(dice.favoursWidths() ? kMostTensorElements / 4 : drawRoom(dice)),
      differentiates_(dice.chance(0.88)) {}

bool Builder::isAffordable(const Shape& shape) const {
  return extentOf(shape) <= static_cast<double>(kMostTensorElements * selection_.size());
}

ValueId Builder::addInput(Input input) {
  return graph_.add({cat('x', graph_.size()), std::move(input)});
}

std::optional<ValueId> Builder::tryAdd(Node node) {
  try {
    Graph::Value value = graph_.check(node);
    const Index elements = value.type.elements();
    // One such node fills a device.
    if (node.way.rowsBefore > 0 && (!selection_.isGiant() || graph_.hasRowsBefore()))
      node.way.rowsBefore = 0;
    if (!selection_.admits(*value.op) || !selection_.admits(graph_[node.operands[0]].type.dtype) ||
        !isAffordable(value.type.shape) ||
        graph_.elements() + elements > kMostProgramElements * selection_.size() ||
        graph_.work() + value.work > kMostWork * static_cast<double>(selection_.size()) *
                                         (dice_.favoursWidths() ? kLayerWork : 1) ||
        graph_.nodeCount() >= kMostGeneratedNodes) {
      return std::nullopt;
    }
    return graph_.add({cat('v', graph_.size()), std::move(node)}, std::move(value));
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

DType Builder::dtypeFor(const Subject& wanted) const {
  if (wanted.takes == Takes::bytes) return DType::i8;
  const bool isWhole = (prefersWhole_ && wanted.accepts(wholeType_)) || !wanted.accepts(dtype_);
  return isWhole ? wholeType_ : dtype_;
}

ValueId Builder::suited(const Subject& wanted, std::optional<ValueId> subject) {
  if (subject && graph_[*subject].isInvalid) subject.reset();
  if (subject && wanted.accepts(graph_[*subject].type)) return *subject;
  if (subject && wanted.accepts(graph_[*subject].type.dtype) && dice_.chance(0.5)) {
    const int rank =
        wanted.isImage ? wanted.mostRank : std::clamp(2, wanted.leastRank, wanted.mostRank);
    const Shape shape = drawFactors(dice_, graph_[*subject].type.elements(), rank);
    if (const auto view = tryAdd({"reshape", {*subject}, {{"shape", shape}}});
        view && wanted.accepts(graph_[*view].type))
      return *view;
  }
  const bool isSpecial = wanted.drawSpecialShape != nullptr && dice_.chance(0.5);
  Shape shape = isSpecial ? wanted.drawSpecialShape(dice_) : drawShape(dice_, wanted, room_);
  if (dice_.favoursWidths()) {
    shape = drawModelShape(dice_, wanted, Index{1} << dice_.between(13, 18));
  } else if (selection_.size() > 1 && !shape.empty()) {
    shape[dice_.below(std::ssize(shape))] *= selection_.size();
  }
  const DType dtype = dtypeFor(wanted);
  Input input{
      {dtype, shape}, {.layout = drawLayout(dice_, shape)}, differentiates_ && isFloat(dtype)};
  drawValues(dice_, temper_, input, wanted);
  return addInput(std::move(input));
}

ValueId Builder::supply(const Request& request, const TensorType& subject) {
  using Kind = Request::Kind;
  const bool isData = request.kind == Kind::data || request.kind == Kind::partner;
  if (isData && dice_.chance(0.4)) {
    std::vector<ValueId> candidates;
    const TensorType type{subject.dtype, request.shape};
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].type == type && !graph_[id].isInvalid) candidates.push_back(id);
    }
    // A lone candidate is usually the subject itself, and x - x tests little.
    if (candidates.size() > 1 || (!candidates.empty() && dice_.chance(0.15)))
      return dice_.pick(candidates);
  }
  DType dtype = subject.dtype;
  if (request.kind == Kind::partner && subject.rank() > 0 && !request.shape.empty() &&
      dice_.chance(0.12))
    dtype = dice_.chance(0.5) ? selection_.drawDType(dice_) : selection_.drawWholeType(dice_);
  Input input = drawInput(dice_, temper_, dtype, request);
  input.requiresGrad =
      differentiates_ && isFloat(input.type.dtype) &&
      ((isData && dice_.chance(0.8)) || (request.kind == Kind::probabilities && dice_.chance(0.4)));
  return addInput(std::move(input));
}

std::optional<Node> Builder::draftNode(const Operator& op, std::optional<ValueId> subject) {
  if (graph_.elements() > kMostProgramElements * selection_.size()) return std::nullopt;
  Node node{std::string(op.name), {suited(op.subject, subject)}};
  const TensorType type = graph_[node.operands[0]].type;
  if (!op.subject.accepts(type)) return std::nullopt;
  Draft draft{dice_,
              type,
              std::max(room_ * selection_.size(), type.elements()),
              {},
              graph_.program()[node.operands[0]].input()};
  const std::unique_ptr<Operation> operation = op.make();
  operation->definition = &op;
  operation->draw(draft);
  for (const Request& request : draft.requests) {
    if (!isAffordable(request.shape) || std::ssize(request.shape) > limits::kRank)
      return std::nullopt;
    node.operands.push_back(supply(request, type));
  }
  node.attributes = attributesOf(op, *operation);
  return node;
}

std::optional<ValueId> Builder::addNode(const Operator& op, std::optional<ValueId> subject,
                                        const Attributes& inherited) {
  std::optional<Node> node = draftNode(op, subject);
  if (!node) return std::nullopt;
  if (!inherited.empty()) {
    if (const auto id = tryAdd({node->op, node->operands, inherited})) return id;
  }
  selection_.isGiant() ? drawRowsBefore(dice_, graph_, *node)
                       : drawWay(dice_, graph_, selection_.repertoire, *node);
  drawSurroundings(dice_, selection_.repertoire, node->way);
  if (dice_.favoursWidths()) node->way.threads = dice_.oneOf({1, 2, 2, 3, 4, 8});
  return tryAdd(std::move(*node));
}

void Builder::addInvalidNode(const Operator& op) {
  std::optional<Node> node = draftNode(op, std::nullopt);
  if (!node) return;
  const std::optional<Input> misfit = spoil(dice_, graph_, *node);
  if (misfit && !isAffordable(misfit->type.shape)) return;
  if (misfit) *std::ranges::find(node->operands, -1) = addInput(*misfit);
  tryAdd(std::move(*node));
}

std::optional<ValueId> Builder::drawSubject(const Operator& op) {
  // The result of another node seldom lies within a narrow domain.
  const double freshChance = std::isfinite(op.subject.domainStart) ? 0.85 : 0.12;
  if (graph_.size() == 0 || dice_.chance(freshChance)) return std::nullopt;
  const auto id =
      static_cast<ValueId>(dice_.chance(0.8) ? graph_.size() - 1 : dice_.below(graph_.size()));
  const TensorType& type = graph_[id].type;
  if (!selection_.admits(type.dtype) || (type.elements() <= 1 && dice_.chance(0.7)))
    return std::nullopt;
  return id;
}

const Operator& Builder::drawPreferring(bool (*isPreferred)(const Operator&), int tries) {
  const Operator* op = &selection_.drawOperator(dice_);
  for (; tries > 0 && !isPreferred(*op); --tries) op = &selection_.drawOperator(dice_);
  return *op;
}

void Builder::grow(bool preferLoss) {
  const Operator& op =
      drawPreferring([](const Operator& each) { return each.isLoss(); }, preferLoss ? 16 : 0);
  const std::optional<ValueId> added = addNode(op, drawSubject(op));
  if (added && selection_.repertoire.compiles && dice_.chance(0.15)) writeThroughView(*added);
}

void Builder::writeThroughView(ValueId base) {
  constexpr int kTries = 200;
  const std::optional<ValueId> view =
      addNode(drawPreferring([](const Operator& op) { return op.isWritableView(); }, kTries), base);
  std::optional<Node> write = draftNode(
      drawPreferring([](const Operator& op) { return (op.forms & kInPlace) != 0; }, kTries), view);
  if (!write) return;
  write->way.via = write->operands.size() == 1 && dice_.chance(0.5) ? Via::detached : Via::inPlace;
  tryAdd(std::move(*write));
}

void Builder::inheritCotangent(ValueId id, Input cotangent) {
  if (graph_[id].op == nullptr || !graph_[id].needsGrad) return;
  resize(cotangent, graph_[id].type.shape);
  cotangent.type.dtype = graph_[id].type.dtype;
  try {
    graph_.setCotangent(id, std::move(cotangent));
  } catch (const BadInput&) {
    return;  // Its layout no longer fits, so finish() draws another.
  }
}

void Builder::drawTraining() {
  const Operator& op = findOperator(dice_.oneOf({"sgd", "adam"}));
  if (!selection_.admits(op) || graph_.elements() > kMostElementsInTraining ||
      graph_.hasRowsBefore())
    return;
  const std::unique_ptr<Operation> update = op.make();
  Draft draft{dice_, graph_[0].type, room_};
  update->definition = &op;
  update->draw(draft);
  Training training{std::string(op.name), attributesOf(op, *update), dice_.between(1, 4)};
  std::erase_if(training.attributes, [](const Attribute& given) { return given.name == "step"; });
  try {
    graph_.setTraining(std::make_shared<const Training>(std::move(training)));
  } catch (const BadInput&) {
    return;  // It has no parameter.
  }
}

Graph Builder::finish() {
  while (graph_.nodeCount() == 0) {
    graph_ = {};
    grow();
  }
  for (ValueId id = 0; id < graph_.size(); ++id) {
    const Graph::Value& value = graph_[id];
    if (value.op == nullptr || !value.needsGrad || graph_.program()[id].cotangent) continue;
    const auto passesGradient = [&](Use use) { return graph_[use.node].needsGrad; };
    if (std::ranges::none_of(value.uses, passesGradient) || dice_.chance(0.02)) {
      const Temper temper = dice_.chance(0.4) ? temper_ : Temper::tame;
      graph_.setCotangent(id, drawInput(dice_, temper, value.type.dtype, {value.type.shape}));
    }
  }
  for (ValueId id = 0; id < graph_.size(); ++id) {
    if (graph_[id].op == nullptr && graph_[id].uses.empty())
      graph_ = Graph(withoutUnusedInputs(graph_.program()));
  }
  if (dice_.chance(kTrainingChance)) drawTraining();
  return std::move(graph_);
}

std::optional<Graph> generateCall(const Operator& op, const Selection& selection, Dice& dice) {
  constexpr int kTries = 16;
  for (int tries = 0; tries < kTries; ++tries) {
    Builder builder(
        selection, dice,
        dice.chance(kWholeChance) ? selection.drawWholeType(dice) : selection.drawDType(dice));
    if (builder.addNode(op, std::nullopt)) return builder.finish();
  }
  return std::nullopt;
}

std::optional<Graph> generateLayer(Selection selection, Dice dice) {
  selection.selectSize(kLayerSize);
  dice.favourWidths();
  return generateCall(selection.drawOperator(dice), selection, dice);
}

Graph generate(const Selection& selection, Dice& dice) {
  constexpr double kInvalidChance = 0.08;
  Builder builder(
      selection, dice,
      dice.chance(kWholeChance) ? selection.drawWholeType(dice) : selection.drawDType(dice));
  if (selection.repertoire.rawCalls && dice.chance(kInvalidChance)) {
    // Backward operators are few, but trust their callers most.
    const int tries = dice.chance(0.5) ? 16 : 0;
    builder.addInvalidNode(
        builder.drawPreferring([](const Operator& op) { return !op.backward.empty(); }, tries));
    return builder.finish();
  }
  const Index nodes = dice.oneOf<Index>(
      {1, 1, 1, 2, 2, 3, 3, dice.between(2, 6), dice.between(4, kMostGeneratedNodes)});
  for (Index node = 1; node <= nodes; ++node)
    builder.grow(node > 1 && node == nodes && dice.chance(0.15));
  return builder.finish();
}

}  // namespace opdrift
