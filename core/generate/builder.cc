#include "core/generate/builder.h"

#include <algorithm>

#include "core/generate/call_options.h"
#include "core/ir/edit.h"
#include "core/ops/attributes.h"
#include "core/ops/support/view.h"

namespace opdrift {
namespace {

// These keep the slowest program within a few milliseconds.
constexpr Index kMaxTensorElements = 40000;
constexpr Index kMaxProgramElements = 100000;
constexpr double kMaxWork = 600000;
constexpr Index kMaxElementsInTraining = 3000;

constexpr double kTrainingChance = 0.03;
constexpr double kIntegralChance = 0.14;

// A layer of a real model gets so many times the usual elements, and work.
constexpr Index kLayerSize = 12;
constexpr double kLayerWork = 5;

// Large tensors are rare because they are slow, but the thresholds of kernels lie among them.
Index drawElementBudget(Rng& rng) {
  const double roll = rng.unit();
  if (roll < 0.70) return 400;
  return roll < 0.97 ? 4400 : 18000;
}

}  // namespace

Builder::Builder(const GeneratorConfig& config, Rng& rng, DType dtype)
    : config_(config),
      rng_(rng),
      dtype_(isFloat(dtype) ? dtype : config.drawDType(rng)),
      integralType_(isFloat(dtype) ? config.drawIntegralType(rng) : dtype),
      prefersIntegral_(!isFloat(dtype)),
      profile_(drawValueProfile(rng)),
      elementBudget_(rng.favoursWidths() ? kMaxTensorElements / 4 : drawElementBudget(rng)),
      differentiates_(rng.chance(0.88)) {}

bool Builder::isAffordable(const Shape& shape) const {
  return extentOf(shape) <= static_cast<double>(kMaxTensorElements * config_.size());
}

ValueId Builder::addInput(Input input) {
  return graph_.add({strCat('x', graph_.size()), std::move(input)});
}

std::optional<ValueId> Builder::tryAdd(Node node) {
  try {
    Graph::Value value = graph_.check(node);
    const Index elements = value.type.elements();
    // One such node fills a device.
    if (node.callOptions.leadingZeroRows > 0 && (!config_.isGiant() || graph_.hasLeadingZeroRows()))
      node.callOptions.leadingZeroRows = 0;
    const std::optional<DType> cast = value.boundOp->resultDType();
    const bool isLacking =
        config_.capabilities.lackOtherFloats && cast && isFloat(*cast) && !config_.admits(*cast);
    if (!config_.admits(*value.op) || !config_.admits(graph_[node.operands[0]].type.dtype) ||
        isLacking || !isAffordable(value.type.shape) ||
        graph_.elements() + elements > kMaxProgramElements * config_.size() ||
        graph_.work() + value.work > kMaxWork * static_cast<double>(config_.size()) *
                                         (rng_.favoursWidths() ? kLayerWork : 1) ||
        graph_.nodeCount() >= kMaxGeneratedNodes) {
      return std::nullopt;
    }
    return graph_.add({strCat('v', graph_.size()), std::move(node)}, std::move(value));
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

DType Builder::dtypeFor(const InputConstraint& wanted) const {
  if (wanted.dtypes == AcceptedDTypes::bytes) return DType::i8;
  const bool isIntegral =
      (prefersIntegral_ && wanted.accepts(integralType_)) || !wanted.accepts(dtype_);
  return isIntegral ? integralType_ : dtype_;
}

ValueId Builder::coerceOperand(const InputConstraint& wanted, std::optional<ValueId> self) {
  if (self && graph_[*self].isInvalid) self.reset();
  if (self && wanted.accepts(graph_[*self].type)) return *self;
  if (self && wanted.accepts(graph_[*self].type.dtype) && rng_.chance(0.5)) {
    const int rank =
        wanted.isImage ? wanted.maxRank : std::clamp(2, wanted.minRank, wanted.maxRank);
    const Shape shape = drawFactors(rng_, graph_[*self].type.elements(), rank);
    if (const auto view = tryAdd({"reshape", {*self}, {{"shape", shape}}});
        view && wanted.accepts(graph_[*view].type))
      return *view;
  }
  const bool isSpecial = wanted.drawSpecialShape != nullptr && rng_.chance(0.5);
  Shape shape = isSpecial ? wanted.drawSpecialShape(rng_) : drawShape(rng_, wanted, elementBudget_);
  if (rng_.favoursWidths()) {
    shape = drawModelShape(rng_, wanted, Index{1} << rng_.between(13, 18));
  } else if (config_.size() > 1 && !shape.empty()) {
    shape[rng_.below(std::ssize(shape))] *= config_.size();
  }
  const DType dtype = dtypeFor(wanted);
  Input input{
      {dtype, shape}, {.layout = drawLayout(rng_, shape)}, differentiates_ && isFloat(dtype)};
  drawValues(rng_, profile_, input, wanted);
  return addInput(std::move(input));
}

ValueId Builder::supply(const OperandSpec& spec, const TensorType& self) {
  using Kind = OperandSpec::Kind;
  const bool isData = spec.kind == Kind::data || spec.kind == Kind::partner;
  if (isData && rng_.chance(0.4)) {
    std::vector<ValueId> candidates;
    const TensorType type{self.dtype, spec.shape};
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].type == type && !graph_[id].isInvalid) candidates.push_back(id);
    }
    // A lone candidate is usually the first operand itself, and x - x tests little.
    if (candidates.size() > 1 || (!candidates.empty() && rng_.chance(0.15)))
      return rng_.pick(candidates);
  }
  DType dtype = self.dtype;
  if (spec.kind == Kind::partner && self.rank() > 0 && !spec.shape.empty() && rng_.chance(0.12))
    dtype = rng_.chance(0.5) ? config_.drawDType(rng_) : config_.drawIntegralType(rng_);
  Input input = drawInput(rng_, profile_, dtype, spec);
  input.requiresGrad =
      differentiates_ && isFloat(input.type.dtype) &&
      ((isData && rng_.chance(0.8)) || (spec.kind == Kind::probabilities && rng_.chance(0.4)));
  return addInput(std::move(input));
}

std::optional<Node> Builder::sampleNode(const OpDef& op, std::optional<ValueId> self) {
  if (graph_.elements() > kMaxProgramElements * config_.size()) return std::nullopt;
  Node node{std::string(op.name), {coerceOperand(op.self, self)}};
  const TensorType type = graph_[node.operands[0]].type;
  if (!op.self.accepts(type)) return std::nullopt;
  SampleContext context{rng_,
                        type,
                        std::max(elementBudget_ * config_.size(), type.elements()),
                        {},
                        graph_.program()[node.operands[0]].input()};
  const std::unique_ptr<BoundOp> boundOp = op.make();
  boundOp->definition = &op;
  boundOp->draw(context);
  for (const OperandSpec& spec : context.operandSpecs) {
    if (!isAffordable(spec.shape) || std::ssize(spec.shape) > limits::kRank) return std::nullopt;
    node.operands.push_back(supply(spec, type));
  }
  node.attributes = attributesOf(op, *boundOp);
  return node;
}

std::optional<ValueId> Builder::addNode(const OpDef& op, std::optional<ValueId> self,
                                        const Attributes& inherited) {
  std::optional<Node> node = sampleNode(op, self);
  if (!node) return std::nullopt;
  if (!inherited.empty()) {
    if (const auto id = tryAdd({node->op, node->operands, inherited})) return id;
  }
  config_.isGiant() ? drawLeadingZeroRows(rng_, graph_, *node)
                    : drawCallOptions(rng_, graph_, config_.capabilities, *node);
  drawSurroundings(rng_, config_.capabilities, node->callOptions);
  if (rng_.favoursWidths()) node->callOptions.threads = rng_.oneOf({1, 2, 2, 3, 4, 8});
  return tryAdd(std::move(*node));
}

void Builder::addInvalidNode(const OpDef& op) {
  std::optional<Node> node = sampleNode(op, std::nullopt);
  if (!node) return;
  const std::optional<Input> misfit = makeInvalid(rng_, graph_, *node);
  if (misfit && !isAffordable(misfit->type.shape)) return;
  if (misfit) *std::ranges::find(node->operands, -1) = addInput(*misfit);
  tryAdd(std::move(*node));
}

std::optional<ValueId> Builder::drawFirstOperand(const OpDef& op) {
  // The result of another node seldom lies within a narrow domain.
  const double freshChance = std::isfinite(op.self.domainStart) ? 0.85 : 0.12;
  if (graph_.size() == 0 || rng_.chance(freshChance)) return std::nullopt;
  const auto id =
      static_cast<ValueId>(rng_.chance(0.8) ? graph_.size() - 1 : rng_.below(graph_.size()));
  const TensorType& type = graph_[id].type;
  if (!config_.admits(type.dtype) || (type.elements() <= 1 && rng_.chance(0.7)))
    return std::nullopt;
  return id;
}

const OpDef& Builder::drawPreferring(bool (*isPreferred)(const OpDef&), int tries) {
  const OpDef* op = &config_.drawOperator(rng_);
  for (; tries > 0 && !isPreferred(*op); --tries) op = &config_.drawOperator(rng_);
  return *op;
}

void Builder::grow(bool preferLoss) {
  const OpDef& op =
      drawPreferring([](const OpDef& each) { return each.isLoss(); }, preferLoss ? 16 : 0);
  const std::optional<ValueId> added = addNode(op, drawFirstOperand(op));
  if (added && config_.capabilities.compiles && rng_.chance(0.15)) writeThroughView(*added);
}

void Builder::writeThroughView(ValueId base) {
  constexpr int kTries = 200;
  const std::optional<ValueId> view =
      addNode(drawPreferring([](const OpDef& op) { return op.isWritableView(); }, kTries), base);
  std::optional<Node> write = sampleNode(
      drawPreferring([](const OpDef& op) { return (op.variants & kInPlace) != 0; }, kTries), view);
  if (!write) return;
  write->callOptions.via = write->operands.size() == 1 && rng_.chance(0.5) ? CallVariant::detached
                                                                           : CallVariant::inPlace;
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
  const OpDef& op = findOperator(rng_.oneOf({"sgd", "adam"}));
  if (!config_.admits(op) || graph_.elements() > kMaxElementsInTraining ||
      graph_.hasLeadingZeroRows())
    return;
  const std::unique_ptr<BoundOp> update = op.make();
  SampleContext context{rng_, graph_[0].type, elementBudget_};
  update->definition = &op;
  update->draw(context);
  Training training{std::string(op.name), attributesOf(op, *update), rng_.between(1, 4)};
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
    if (std::ranges::none_of(value.uses, passesGradient) || rng_.chance(0.02)) {
      const ValueProfile profile = rng_.chance(0.4) ? profile_ : ValueProfile::ordinary;
      graph_.setCotangent(id, drawInput(rng_, profile, value.type.dtype, {value.type.shape}));
    }
  }
  for (ValueId id = 0; id < graph_.size(); ++id) {
    if (graph_[id].op == nullptr && graph_[id].uses.empty())
      graph_ = Graph(withoutUnusedInputs(graph_.program()));
  }
  if (rng_.chance(kTrainingChance)) drawTraining();
  return std::move(graph_);
}

std::optional<Graph> generateCall(const OpDef& op, const GeneratorConfig& config, Rng& rng) {
  constexpr int kTries = 16;
  for (int tries = 0; tries < kTries; ++tries) {
    Builder builder(
        config, rng,
        rng.chance(kIntegralChance) ? config.drawIntegralType(rng) : config.drawDType(rng));
    if (builder.addNode(op, std::nullopt)) return builder.finish();
  }
  return std::nullopt;
}

std::optional<Graph> generateLayer(GeneratorConfig config, Rng rng) {
  config.selectSize(kLayerSize);
  rng.favourWidths();
  return generateCall(config.drawOperator(rng), config, rng);
}

Graph generate(const GeneratorConfig& config, Rng& rng) {
  constexpr double kInvalidChance = 0.08;
  Builder builder(
      config, rng,
      rng.chance(kIntegralChance) ? config.drawIntegralType(rng) : config.drawDType(rng));
  if (config.capabilities.rawCalls && rng.chance(kInvalidChance)) {
    // Backward operators are few, but trust their callers most.
    const int tries = rng.chance(0.5) ? 16 : 0;
    builder.addInvalidNode(
        builder.drawPreferring([](const OpDef& op) { return op.hasBackwardOperator(); }, tries));
    return builder.finish();
  }
  const Index nodes = rng.oneOf<Index>(
      {1, 1, 1, 2, 2, 3, 3, rng.between(2, 6), rng.between(4, kMaxGeneratedNodes)});
  for (Index node = 1; node <= nodes; ++node)
    builder.grow(node > 1 && node == nodes && rng.chance(0.15));
  return builder.finish();
}

}  // namespace opdrift
