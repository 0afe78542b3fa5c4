// Operators that read where indices or a mask say.

#include "core/ops/support/binary.h"
#include "core/ops/support/indices.h"
#include "core/ops/support/movement.h"

namespace opdrift {
namespace {

Index indexAt(const Evaluation& node, Index i) { return static_cast<Index>(node.values(1)[i]); }

struct IndexSelect : MovementAlong {
  void draw(SampleContext& context) override {
    MovementAlong::draw(context);
    const Index size = context.self.size(axisOf(context.self));
    const Index count =
        context.rng.chance(0.03)
            ? 0
            : context.rng.length(context.elementBudget * size / context.self.elements());
    context.operandSpecs.push_back({{count}, OperandSpec::Kind::classes, size});
  }

  Shape resultShape(Operands operands) const override {
    Shape shape = operands[0].type.shape;
    Index& size = shape[axisOf(operands[0].type)];
    require(operands[1].type.rank() == 1, "the index must have one axis");
    checkIndices("index", operands[1], size);
    size = operands[1].type.elements();
    return shape;
  }

  int locate(const Evaluation& node, Index /*i*/, Shape& at) const override {
    Index& position = at[axisOf(node.type())];
    position = indexAt(node, position);
    return 0;
  }
};

struct Gather : MovementAlong {
  void draw(SampleContext& context) override {
    MovementAlong::draw(context);
    context.operandSpecs.push_back(drawScatterIndex(context, axisOf(context.self)));
  }

  Shape resultShape(Operands operands) const override {
    checkScatterIndex(operands, axisOf(operands[0].type));
    return operands[1].type.shape;
  }

  int locate(const Evaluation& node, Index i, Shape& at) const override {
    at[axisOf(node.type())] = indexAt(node, i);
    return 0;
  }
};

// Rows of a table, or elements of a tensor that is taken as flat.
struct Lookup : Movement {
  bool ofRows;
  Index padding = -1;

  explicit Lookup(bool isEmbedding) : ofRows(isEmbedding) {}

  Fields fields() override { return ofRows ? Fields{{"padding_idx", &padding}} : Fields{}; }
  Index countOf(const TensorType& table) const { return ofRows ? table.size(0) : table.elements(); }

  void draw(SampleContext& context) override {
    Rng& rng = context.rng;
    const Index count = countOf(context.self);
    Shape shape{rng.length(context.elementBudget * count / context.self.elements())};
    if (rng.chance(0.4)) shape.push_back(rng.between(1, 3));
    context.operandSpecs.push_back({shape, OperandSpec::Kind::classes, count});
    if (ofRows && rng.chance(0.4)) padding = rng.below(count);
  }

  Shape resultShape(Operands operands) const override {
    const TensorType& table = operands[0].type;
    checkIndices("index", operands[1], countOf(table));
    checkCount("padding_idx", padding, -1, countOf(table) - 1);
    Shape shape = operands[1].type.shape;
    if (ofRows) shape.push_back(table.size(1));
    return shape;
  }

  void lowerBackward(CallBuilder& calls, Operands operands,
                     const TensorType& /*result*/) const override {
    calls(AtenCall(definition->backward)
              .with({"grad_output",
                     {"indices", calls.operands()[1]},
                     {"num_weights", operands[0].type.size(0)},
                     {"padding_idx", padding},
                     {"scale_grad_by_freq", false}}));
  }

  int locate(const Evaluation& node, Index i, Shape& at) const override {
    at = ofRows ? Shape{indexAt(node, i / node.type().size(1)), at.back()}
                : coordinatesOf(indexAt(node, i), node.type().shape);
    return 0;
  }

  // By definition the padding row gets no gradient.
  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    Movement::backward(node, operand, out);
    for (Index k = 0; padding >= 0 && k < node.type().size(1); ++k)
      out.set(padding * node.type().size(1) + k,
              Bounded{}.withIf(node.gradient == nullptr, uncertain::kConvention));
  }
};

struct MaskedFill : Movement {
  double value = 0;

  Fields fields() override { return {{"value", &value, true, 0, true}}; }

  void draw(SampleContext& context) override {
    Shape shape = context.self.shape;
    for (Index& size : shape) size = context.rng.chance(0.2) ? 1 : size;
    context.operandSpecs.push_back({shape, OperandSpec::Kind::mask});
    value = context.rng.scalar(context.self.dtype);
  }

  Shape resultShape(Operands operands) const override {
    const Shape& shape = operands[0].type.shape;
    checkExact("value", value, dtype);
    require(operands[1].type.rank() == std::ssize(shape) &&
                broadcastShape(shape, operands[1].type.shape) == shape,
            "the mask must have the input's axes, and broadcast to its shape");
    return shape;
  }

  double fill() const override { return value; }

  int locate(const Evaluation& node, Index /*i*/, Shape& at) const override {
    Index flat = 0;
    for (std::size_t axis = 0; axis < at.size(); ++axis)
      flat = flat * node.type(1).shape[axis] + at[axis] % node.type(1).shape[axis];
    return node.values(1)[flat] != 0 ? kFill : 0;
  }
};

constexpr InputConstraint kIndexed{
    .minRank = 1, .dtypes = AcceptedDTypes::everything, .mayBeEmpty = false};

const std::array kRegistered{
    registerOp<IndexSelect>({.name = "index_select",
                             .family = "index",
                             .self = kIndexed,
                             .minOperands = 2,
                             .operands = {"input", "index"},
                             .roles = {Role::same, Role::index},
                             .variants = kOut,
                             .aten = {"index_select", {"self", "dim", "index"}},
                             .python = {"torch.index_select", {"input", "dim", "index"}}}),
    registerOp<Gather>({.name = "gather",
                        .family = "index",
                        .self = kIndexed,
                        .minOperands = 2,
                        .operands = {"input", "index"},
                        .roles = {Role::same, Role::index},
                        .variants = kOut,
                        .aten = {"gather", {"self", "dim", "index"}},
                        .python = {"torch.gather", {"input", "dim", "index"}}}),
    registerOp<Lookup>({.name = "take",
                        .family = "index",
                        .self = kIndexed,
                        .minOperands = 2,
                        .operands = {"input", "index"},
                        .roles = {Role::same, Role::index},
                        .variants = kOut},
                       false),
    registerOp<Lookup>({.name = "embedding",
                        .family = "index",
                        .self = {.minRank = 2, .maxRank = 2, .mayBeEmpty = false},
                        .minOperands = 2,
                        .operands = {"weight", "indices"},
                        .roles = {Role::same, Role::index},
                        .backward = "embedding_dense_backward"},
                       true),
    registerOp<MaskedFill>({.name = "masked_fill",
                            .family = "index",
                            .self = kAnyTensor,
                            .minOperands = 2,
                            .operands = {"input", "mask"},
                            .roles = {Role::same, Role::mask},
                            .variants = kInPlace,
                            .aten = "masked_fill.Scalar"}),
};

}  // namespace
}  // namespace opdrift
