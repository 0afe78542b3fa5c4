#include "core/emit/writer.h"

#include <algorithm>

namespace opdrift {
namespace {

using Aim = Check::Target;

constexpr Index kMaxListedValues = 24;
constexpr int kFirstStep = AtenCall::Tensor::kFirstStep;

bool isListed(const Input& input) {
  const Contents& contents = input.contents;
  const bool isPlain = contents.fill.kind == FillKind::constant && contents.patches.empty();
  return contents.fill.kind == FillKind::values ||
         (input.storedCount() <= kMaxListedValues && !isPlain);
}

// With a size of 1, contiguous() would leave the strides as they are.
bool isPlainChannelsLast(const Input& input) {
  const Shape& shape = input.type.shape;
  return shape.size() == 4 && input.contents.layout == Layout{channelsLastOrder(4)} &&
         shape[1] > 1 && shape[2] * shape[3] > 1 && shape[0] > 0;
}

}  // namespace

Writer::Writer(const Graph& graph, const Check& check) : graph_(graph), check_(check) {
  for (const Statement& statement : withPlainNames(graph)) names_.push_back(statement.name);
}

bool Writer::needsUnitsFor(const Input& input) {
  return input.contents.fill.isRandom() && !isListed(input);
}

bool Writer::needsUnits() const {
  return std::ranges::any_of(graph_.program(), [](const Statement& statement) {
    return (statement.input() && needsUnitsFor(*statement.input())) ||
           (statement.cotangent && needsUnitsFor(*statement.cotangent));
  });
}

bool Writer::callsAttention() const {
  return std::ranges::any_of(graph_.program(), [](const Statement& statement) {
    return statement.node() != nullptr && statement.node()->op == "scaled_dot_product_attention";
  });
}

std::string Writer::storedElements(const Input& input) const {
  const Fill& fill = input.contents.fill;
  const DType dtype = input.type.dtype;
  const Shape shape = storedShape(input.contents.layout, input.type.shape);
  if (isListed(input)) return listed(storedValues(input.contents, input.type), shape, dtype, true);
  if (fill.kind == FillKind::constant) {
    const double value = roundTo(dtype, fill.arguments[0]);
    return value == 1 ? strCat(function("ones"), '(', list(shape), options(dtype, true), ')')
                      : strCat(function("full"), '(', list(shape), ", ", scalar(value, dtype),
                               options(dtype, true), ')');
  }
  const std::string reshape = shape.size() == 1 ? "" : strCat(".reshape(", list(shape), ')');
  if (fill.kind != FillKind::ramp) return drawn(fill, product(shape), dtype) + reshape;
  const double start = fill.arguments[0];
  const double step = fill.arguments[1];
  if (isFloat(dtype) && !isHalf(dtype) && std::abs(start) == 1 && std::abs(step) == 1) {
    return strCat(function("arange"), '(', number(start), ", ",
                  number(start + step * static_cast<double>(product(shape))),
                  step == 1 ? "" : ", " + number(step), options(dtype, true), ')', reshape);
  }
  const std::string steps =
      strCat(function("arange"), '(', product(shape), options(DType::f64, false), ')');
  return strCat(function("empty"), '(', list({product(shape)}), options(workingType(dtype), true),
                ").copy_(", steps, " * ", number(step), " + ", number(start), ')', narrowed(dtype),
                reshape);
}

void Writer::writeTensor(const std::string& name, const Input& input) {
  const Layout& layout = input.contents.layout;
  const Shape& shape = input.type.shape;
  std::string value = storedElements(input);
  bool declared = false;
  const auto flush = [&] {
    if (value != name) declared ? statement(strCat(name, " = ", value)) : declare(name, value);
    declared = true;
    value = name;
  };
  for (const Patch& patch : isListed(input) ? std::vector<Patch>{} : input.contents.patches) {
    flush();
    statement(strCat(name, ".view(-1)[", patch.position,
                     "] = ", scalar(roundTo(input.type.dtype, patch.value), input.type.dtype)));
  }
  const Placement placement = place(layout, shape);
  const auto strided = [&](const Shape& sizes) {
    return strCat(".as_strided(", list(sizes), ", ", list(placement.strides), ", ",
                  placement.offset, ')');
  };
  if (isPlainChannelsLast(input)) {
    value += strCat(".contiguous(", channelsLast(), ')');
  } else if (layout != Layout{.expanded = layout.expanded}) {
    flush();
    const double gaps = isFloat(input.type.dtype) ? NAN : std::max(-1.0, lowest(input.type.dtype));
    value = strCat(name, ".new_full(", list({placement.storageElements}), ", ",
                   scalar(gaps, input.type.dtype), ')', strided(storedShape(layout, shape)),
                   ".copy_(", name, ')');
  }
  if (!layout.expanded.empty()) {
    // expand() gives no stride of 0 to an axis that stays at size 1.
    const bool grows =
        std::ranges::all_of(layout.expanded, [&](Index axis) { return shape[axis] > 1; });
    value += grows ? strCat(".expand(", list(shape), ')') : strided(shape);
  }
  if (input.requiresGrad) value += ".requires_grad_()";
  flush();
}

std::string Writer::operandName(ValueId id, int k) {
  const ValueId operand = graph_.operandIds(id)[k];
  const bool detaches = graph_[operand].needsGrad && !graph_[id].needsGrad;
  std::string name = names_[operand] + (detaches ? ".detach()" : "");
  if (check_.target != Aim::operandGradient || id != check_.node || k != check_.operand)
    return name;
  if (isShared(operand)) declare("operand", strCat(name, ".view_as(", name, ')'));
  return differentiated_ = isShared(operand) ? "operand" : name;
}

std::string Writer::writeNode(ValueId id) {
  std::vector<std::string> operands(graph_.operandIds(id).size());
  for (int k = 0; k < std::ssize(operands); ++k) operands[k] = operandName(id, k);
  const Node& node = *graph_.program()[id].node();
  if (graph_.isInPlace(id)) operands[0] = writableCopy(id, operands[0]);
  if (node.callOptions.via == CallVariant::detached) {
    declare(names_[id], operands[0]);
    std::string call = writeSteps(id, {names_[id] + ".detach()"}, "");
    statement(call);
    return call;
  }
  const std::string out = node.callOptions.via == CallVariant::out ? names_[id] + "_out" : "";
  if (!out.empty()) writeTensor(out, outTensorOf(graph_, id));
  const BoundOp& boundOp = *graph_[id].boundOp;
  if (const auto seed = boundOp.seed()) statement(strCat(function("manual_seed"), '(', *seed, ')'));
  const Index before = node.callOptions.leadingZeroRows;
  for (int k = 0; before > 0 && k < boundOp.operandsWithRows(graph_.operandsOf(node)); ++k) {
    const Shape padding = paddingForRows(graph_[node.operands[k]].type.rank(), before);
    operands[k] = strCat(function("constant_pad_nd"), '(', operands[k], ", ", list(padding), ')');
  }
  // Python's own checks would hide what the kernel does with invalid arguments.
  const bool isPlain = (node.callOptions.via == CallVariant::plain ||
                        node.callOptions.via == CallVariant::backward) &&
                       !graph_[id].isInvalid;
  std::string call = isPlain ? ownSpelling(boundOp, operands) : "";
  if (call.empty()) call = writeSteps(id, operands, out);
  std::vector<std::string> results{names_[id]};
  if (graph_[id].op->returnsIndices) results.push_back(names_[id] + "_indices");
  declare(results.size() > 1 ? pairOf(results[0], results[1]) : results[0], call);
  for (const std::string& result : results) {
    if (before > 0)
      statement(
          strCat(result, " = ", result, ".narrow(0, ", before, ", ", graph_[id].type.size(0), ')'));
  }
  return call;
}

std::string Writer::writeSteps(ValueId id, const std::vector<std::string>& operands,
                               const std::string& out) {
  const AtenCall call = callOf(*graph_.program()[id].node(), *graph_[id].boundOp);
  const auto nameAt = [&](int k) {
    return k < kFirstStep ? operands[k] : strCat(names_[id], '_', k - kFirstStep);
  };
  for (int k = kFirstStep; const AtenCall& step : call.steps) {
    const std::string text = callText(step, nameAt, "");
    step.name.ends_with('_') ? statement(text) : declare(nameAt(k), text);
    ++k;
  }
  return callText(call, nameAt, out);
}

std::string Writer::writableCopy(ValueId id, const std::string& x) {
  const ValueId self = graph_.operandIds(id)[0];
  const Input* input = graph_.program()[self].input();
  const Layout layout = input != nullptr ? input->contents.layout : Layout{};
  const bool isSpare = input != nullptr && !input->requiresGrad && graph_[self].uses.size() == 1;
  if (isSpare && layout.expanded.empty()) return x;
  const bool cloneKeepsLayout =
      (layout.slice.isDense() && layout.offset == 0) || !layout.expanded.empty();
  const std::string name = names_[id] + "_in";
  declare(name, cloneKeepsLayout ? x + ".clone()" : relaid(x, graph_[self].type.shape, layout));
  return name;
}

std::string Writer::relaid(const std::string& x, const Shape& shape, const Layout& layout) const {
  const Placement placement = place(layout, shape);
  return strCat(x, ".new_empty(", list({placement.storageElements}), ").as_strided(", list(shape),
                ", ", list(placement.strides), ", ", placement.offset, ").detach().copy_(", x, ')');
}

void Writer::indented(std::string_view indent, const std::function<void()>& body) {
  indent_ += indent;
  body();
  indent_.resize(indent_.size() - indent.size());
}

void Writer::writeInvalid(ValueId id) {
  expectingError([&] {
    writeNode(id);
    if (!graph_.callOptionsOf(id).isInvalidForward()) writeBackwardOperator(id);
  });
}

// The gradient that has come to the node is in `grad`, and that of its operand goes there.
void Writer::writeBackwardOperator(ValueId id) {
  const CallOptions& callOptions = graph_.callOptionsOf(id);
  const Shape& shape = graph_[id].type.shape;
  const auto nameAt = [&](int k) -> std::string {
    if (k >= kFirstStep) return strCat(names_[id], "_saved", k - kFirstStep);
    if (k >= 0) return names_[graph_.operandIds(id)[k]] + ".detach()";
    const bool isCotangent = k == AtenCall::Tensor::kCotangent;
    if (isCotangent && !callOptions.isInvalid()) return "grad";
    const std::string like = names_[id] + (k == AtenCall::Tensor::kIndices ? "_indices" : "");
    const bool isWrong = callOptions.invalid == (isCotangent ? Invalid::gradient : Invalid::saved);
    if (isWrong || isCotangent)
      return strCat(like, ".new_zeros(", list(isWrong ? callOptions.wrongShape : shape), ')');
    return callOptions.layout == Layout{} ? like + ".detach().contiguous()"
                                          : relaid(like + ".detach()", shape, callOptions.layout);
  };
  const std::vector<Operand> operands = graph_.operandsOf(*graph_.program()[id].node());
  const AtenCall call = graph_[id].boundOp->atenBackward(operands, graph_[id].type);
  for (int k = kFirstStep; const AtenCall& step : call.steps)
    declare(nameAt(k++), callText(step, nameAt, ""));
  const std::string text = callText(call, nameAt, "");
  const bool givesSeveral = std::holds_alternative<AtenCall::Mask>(call.arguments.back());
  statement(callOptions.isInvalid() ? text : "grad = " + (givesSeveral ? resultOf(text, 0) : text));
}

void Writer::writeBackward() {
  if (check_.target == Aim::result || check_.target == Aim::indices) return;
  const std::vector<bool> reached = graph_.reachedByBackward();
  const bool isDirect = check_.node >= 0 && check_.target != Aim::gradient && check_.operand == 0 &&
                        graph_[check_.node].op != nullptr && reached[check_.node] &&
                        graph_.callOptionsOf(check_.node).via == CallVariant::backward;
  if (check_.target == Aim::gradient || isDirect) differentiated_ = names_[check_.node];
  std::vector<std::string> outputs;
  std::vector<std::string> cotangents;
  std::vector<std::string> inputs;
  if (!differentiated_.empty()) inputs.push_back(differentiated_);
  for (ValueId id = 0; id < graph_.size(); ++id) {
    if (reached[id] && graph_[id].op == nullptr && names_[id] != differentiated_)
      inputs.push_back(names_[id]);
    if (const auto& cotangent = graph_.program()[id].cotangent) {
      outputs.push_back(names_[id]);
      writeTensor(cotangents.emplace_back("grad_" + names_[id]), *cotangent);
    }
  }
  if (!outputs.empty()) differentiate(outputs, inputs, cotangents);
  if (isDirect) writeBackwardOperator(check_.node);
}

void Writer::writeCheck() {
  if (check_.target == Aim::none) return;
  if (check_.target == Aim::indices) return writeCheckOf(names_[check_.node] + "_indices");
  writeCheckOf(check_.target == Aim::result ? names_[check_.node] : "grad");
}

void Writer::writeCheckOf(const std::string& tensor) {
  const bool ofOperand = check_.target == Aim::operandGradient;
  TensorType type =
      graph_[ofOperand ? graph_.operandIds(check_.node)[check_.operand] : check_.node].type;
  if (check_.target == Aim::indices) type.dtype = graph_[check_.node].op->indices;
  if (check_.expected.empty()) return assertType(tensor, type);
  const auto onHost = [&](const std::optional<Shape>& position) {
    return strCat(position ? elementOf(tensor, *position) : tensor, check_.onCuda ? ".cpu()" : "");
  };
  declare("actual", onHost(check_.position));
  declare("expected",
          check_.equalInputElement
              ? onHost(check_.equalInputElement)
              : listed(check_.expected, check_.position ? Shape{} : type.shape, DType::f64, false));
  assertClose();
}

void Writer::writeBody() {
  for (ValueId id = 0; id < graph_.size(); ++id) {
    if (const Input* input = graph_.program()[id].input()) {
      writeTensor(names_[id], *input);
    } else if (graph_[id].isInvalid) {
      writeInvalid(id);
    } else {
      if (id == check_.node && check_.watchesOperand) {
        declare("expected",
                strCat(function("empty"), '(', list(graph_[watched()].type.shape),
                       options(DType::f64, false), ").copy_(", names_[watched()], ".detach())"));
      }
      writeLeakProbe(id, writeNode(id));
    }
  }
  writeBackward();
  if (check_.onCuda) synchronize();
  if (check_.watchesOperand) {
    declare("actual", names_[watched()] + ".detach().cpu()");
    assertClose();
  }
  writeCheck();
}

}  // namespace opdrift
