#include "core/generate/mutate.h"

#include <algorithm>
#include <utility>

#include "core/generate/builder.h"
#include "core/ir/edit.h"
#include "core/ops/attributes.h"

namespace opdrift {
namespace {

enum class NodeEdit : std::uint8_t { none, attribute, redraw, replace, insertAfter, drop, rewire };

ValueId pickStatement(const Program& program, Rng& rng, bool (*suits)(const Statement&)) {
  std::vector<ValueId> candidates;
  for (ValueId id = 0; id < std::ssize(program); ++id) {
    if (suits(program[id])) candidates.push_back(id);
  }
  return rng.pick(candidates);
}

bool isNode(const Statement& statement) { return statement.node() != nullptr; }

// An input or a cotangent.
Input& pickTensor(Program& program, Rng& rng) {
  Statement& statement = program[pickStatement(
      program, rng, [](const Statement& s) { return !isNode(s) || s.cotangent.has_value(); })];
  return statement.cotangent ? *statement.cotangent : *statement.input();
}

DType dtypeFor(const Graph& graph, const GeneratorConfig& config, Rng& rng) {
  const DType dtype = mainDType(graph.program());
  return config.admits(dtype) ? dtype : config.drawDType(rng);
}

// Copies statements into a builder, and mends the nodes that an earlier change has made invalid.
class Rebuild {
 public:
  Rebuild(Program source, DType dtype, Builder& builder, const GeneratorConfig& config, Rng& rng)
      : source_(std::move(source)),
        copies_(source_.size()),
        builder_(builder),
        config_(config),
        rng_(rng) {
    convert(source_, dtype);
  }

  void copy(ValueId end, NodeEdit edit = NodeEdit::none, ValueId edited = -1) {
    for (ValueId id = 0; id < end; ++id) {
      if (!isNode(source_[id])) continue;
      Node node = std::move(*source_[id].node());
      const std::optional<ValueId> self = copyOf(node.operands[0]);
      const std::optional<ValueId> copy =
          copyNode(std::move(node), id == edited ? edit : NodeEdit::none);
      copies_[id] = copy && !builder_.graph()[*copy].isInvalid ? copy : self;
      if (copy && source_[id].cotangent)
        builder_.inheritCotangent(*copy, std::move(*source_[id].cotangent));
    }
  }

 private:
  std::optional<ValueId> copyOf(ValueId id) {
    const Input* input = source_[id].input();
    const bool fits = input != nullptr && builder_.isAffordable(input->type.shape) &&
                      builder_.graph().elements() < limits::kTensorElements;
    if (!copies_[id] && fits) {
      try {
        copies_[id] = builder_.addInput(*input);
      } catch (const BadInput&) {
        return std::nullopt;  // An edit took it past a limit, so its nodes draw another.
      }
    }
    return copies_[id];
  }

  std::optional<ValueId> copyNode(Node node, NodeEdit edit) {
    const OpDef& op = findOperator(node.op);
    const std::optional<ValueId> self = copyOf(node.operands[0]);
    if (edit == NodeEdit::drop) return std::nullopt;
    if (edit == NodeEdit::replace || !config_.admits(op)) {
      return builder_.addNode(config_.drawOperator(rng_), self);
    }
    if (edit == NodeEdit::redraw) return builder_.addNode(op, self);

    bool complete = true;
    for (ValueId& operand : node.operands) {
      const std::optional<ValueId> copy = copyOf(operand);
      complete = complete && copy;
      operand = copy.value_or(0);
    }
    if (complete && edit == NodeEdit::attribute) redrawAttribute(op, node);
    if (complete && edit == NodeEdit::rewire) {
      node.operands[rng_.below(std::ssize(node.operands))] =
          static_cast<ValueId>(rng_.below(builder_.graph().size()));
    }
    std::optional<ValueId> copy = complete ? builder_.tryAdd(node) : std::nullopt;
    if (!copy) copy = builder_.addNode(op, self, node.attributes);
    if (!copy || edit != NodeEdit::insertAfter) return copy;
    return builder_.addNode(config_.drawOperator(rng_), copy).value_or(*copy);
  }

  void redrawAttribute(const OpDef& op, Node& node) {
    const TensorType& type = builder_.graph()[node.operands[0]].type;
    const std::unique_ptr<BoundOp> fresh = op.make();
    const Fields fields = fresh->fields();
    if (fields.empty() || !op.self.accepts(type)) return;
    SampleContext context{rng_, type, std::max<Index>(2 * type.elements(), 400)};
    fresh->definition = &op;
    fresh->draw(context);
    const std::string_view name = rng_.pick(fields).name;
    std::erase_if(node.attributes, [&](const Attribute& old) { return old.name == name; });
    for (Attribute& drawn : attributesOf(op, *fresh)) {
      if (drawn.name == name) node.attributes.push_back(std::move(drawn));
    }
  }

  Program source_;
  std::vector<std::optional<ValueId>> copies_;
  Builder& builder_;
  const GeneratorConfig& config_;
  Rng& rng_;
};

void resizeAxis(Input& input, Rng& rng) {
  Shape shape = input.type.shape;
  if (shape.empty()) return;
  Index& size = shape[rng.below(std::ssize(shape))];
  const Index old = std::exchange(size, 1);
  const Index most = static_cast<Index>(6000 / extentOf(shape));
  size = rng.oneOf<Index>({old + 1, std::max<Index>(old - 1, 0), 1, rng.length(most),
                           rng.length(most), rng.longLength(most)});
  resize(input, shape);
}

void editTensor(Input& input, Rng& rng) {
  const Index kind = rng.below(5);
  if (kind == 0) {
    resizeAxis(input, rng);
  } else if (kind == 1) {
    input.contents.layout = drawLayout(rng, input.type.shape);
    resize(input, input.type.shape);
  } else if (kind == 2 && input.contents.patches.size() < 6) {
    addPatch(rng, drawValueProfile(rng), input);
  } else {
    drawValues(rng, drawValueProfile(rng), input);
  }
}

void toggleGrad(Program& program, Rng& rng) {
  Input& input =
      *program[pickStatement(program, rng, [](const Statement& s) { return !isNode(s); })].input();
  input.requiresGrad = !input.requiresGrad && isFloat(input.type.dtype);
}

Graph rebuilt(Program program, DType dtype, NodeEdit edit, const GeneratorConfig& config,
              Rng& rng) {
  Builder builder(config, rng, dtype);
  const auto end = static_cast<ValueId>(program.size());
  const ValueId edited = pickStatement(program, rng, isNode);
  Rebuild(std::move(program), dtype, builder, config, rng).copy(end, edit, edited);
  return builder.finish();
}

}  // namespace

Graph mutate(const Graph& graph, const GeneratorConfig& config, Rng& rng) {
  Program program = graph.program();
  DType dtype = dtypeFor(graph, config, rng);
  NodeEdit edit = NodeEdit::none;
  const Index roll = rng.below(20);
  if (roll < 8) {
    editTensor(pickTensor(program, rng), rng);
  } else if (roll < 10) {
    dtype = isFloat(dtype) ? config.drawDType(rng) : config.drawIntegralType(rng);
  } else if (roll < 11) {
    toggleGrad(program, rng);
  } else {
    edit = rng.oneOf({NodeEdit::attribute, NodeEdit::attribute, NodeEdit::attribute,
                      NodeEdit::redraw, NodeEdit::replace, NodeEdit::insertAfter, NodeEdit::drop,
                      NodeEdit::drop, NodeEdit::rewire});
  }
  return rebuilt(std::move(program), dtype, edit, config, rng);
}

Graph trimmed(const Graph& graph, const GeneratorConfig& config, Rng& rng) {
  Program program = graph.program();
  if (hasGenericCall(program)) {
    Input& input = pickTensor(program, rng);
    if (input.contents.layout.expanded.empty()) input.contents.layout = {};
    input.contents.patches.clear();
    return Graph(std::move(program));
  }
  if (std::ranges::count(graph.reachedByBackward(), true) == 0 || rng.chance(0.2)) {
    for (Statement& statement : program) {
      if (Input* input = statement.input()) input->requiresGrad = false;
    }
  }
  const bool dropsNode = graph.nodeCount() > 1 && rng.chance(0.7);
  if (!dropsNode) {
    Input& input = pickTensor(program, rng);
    if (rng.chance(0.5)) input.contents.layout = {};
    if (rng.chance(0.5)) input.contents.patches.clear();
    resize(input, input.type.shape);
    if (rng.chance(0.3)) resizeAxis(input, rng);
  }
  return rebuilt(std::move(program), dtypeFor(graph, config, rng),
                 dropsNode ? NodeEdit::drop : NodeEdit::none, config, rng);
}

}  // namespace opdrift
