#include "core/emit/writer.h"

#include <algorithm>

namespace opdrift {
namespace {

constexpr Index kMaxListedValues = 24;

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

Lowered lowerForScript(const Graph& graph, const Check& check, bool usesPythonApi) {
  const auto isChecked = [&](Use use) {
    return check.role == TensorRole::operandGradient && use.node == check.node &&
           use.operand == check.operand;
  };
  return lower(graph, {LoweringOptions::Copies::unlessSpareInput, usesPythonApi, true, isChecked});
}

// Whether a step reads best as part of a later line.
bool isInlined(const Step& step, const Step* next) {
  if (!step.isSetUp || !step.purpose.empty()) return false;
  const std::string& name = std::get<AtenCall>(step.action).name;
  return name == "detach" || name == "narrow" ||
         (next != nullptr && next->isSetUp &&
          (name == "as_strided" || std::get<AtenCall>(next->action).name == "as_strided"));
}

}  // namespace

Writer::Writer(const Graph& graph, const Check& check, bool usesPythonApi)
    : graph_(graph),
      check_(check),
      lowered_(lowerForScript(graph, check, usesPythonApi)),
      texts_(tensorNames(graph, lowered_)) {}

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
    value = strCat(name, ".new_full(", list({placement.storageElements}), ", ",
                   scalar(gapValue(input.type.dtype), input.type.dtype), ')',
                   strided(storedShape(layout, shape)), ".copy_(", name, ')');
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

std::string Writer::writeSteps(ValueId id, std::span<const Step> steps) {
  std::string text;
  for (const Step& step : steps) {
    text = callText(step);
    const auto results = texts_.begin() + step.result.id;
    if (isStatement(step, lowered_.values[id])) {
      statement(text);
    } else if (isInlined(step, &step != &steps.back() ? &step + 1 : nullptr)) {
      *results = text;
    } else {
      declare(step.results > 1 ? unpacking({results, results + step.results}) : *results, text);
    }
  }
  return text;
}

void Writer::indented(std::string_view indent, const std::function<void()>& body) {
  indent_ += indent;
  body();
  indent_.resize(indent_.size() - indent.size());
}

std::string Writer::writeBackward() {
  if (check_.role == TensorRole::result || check_.role == TensorRole::laterResult) return {};
  const bool isDirect = check_.node >= 0 && lowered_.values[check_.node].gradOutput &&
                        check_.operand == 0 && check_.role != TensorRole::totalGradient;
  std::vector<std::string> inputs;
  if (isDirect || check_.role == TensorRole::totalGradient) {
    inputs.push_back(nameOf(check_.node));
  } else if (check_.role == TensorRole::operandGradient) {
    inputs.push_back(textOf(lowered_.values[check_.node].operands[check_.operand]));
  }
  std::vector<std::string> outputs;
  std::vector<std::string> cotangents;
  for (ValueId id = 0; id < graph_.size(); ++id) {
    if (lowered_.reached[id] && graph_[id].op == nullptr &&
        std::ranges::count(inputs, nameOf(id)) == 0)
      inputs.push_back(nameOf(id));
    if (const auto& cotangent = graph_.program()[id].cotangent) {
      outputs.push_back(nameOf(id));
      writeTensor(cotangents.emplace_back("grad_" + nameOf(id)), *cotangent);
    }
  }
  if (!outputs.empty()) differentiate(outputs, inputs, cotangents);
  if (!isDirect) return "grad";
  writeSteps(check_.node, lowered_.backwardOf(check_.node));
  return textOf(lowered_.values[check_.node].directGradient);
}

TensorType Writer::checkedType() const {
  if (check_.role == TensorRole::laterResult)
    return graph_.laterResultType(check_.node, check_.operand);
  return graph_[check_.role == TensorRole::operandGradient ? watched() : check_.node].type;
}

void Writer::writeCheckOf(const std::string& tensor) {
  const TensorType type = checkedType();
  if (check_.expected.empty()) return assertType(tensor, type);
  const auto onHost = [&](const std::optional<Shape>& position) {
    return strCat(position ? elementOf(tensor, *position) : tensor,
                  check_.device != "cpu" ? ".cpu()" : "");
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
      writeTensor(nameOf(id), *input);
    } else if (graph_[id].isGeneric()) {
      continue;  // The generic writers add the one that a finding is about.
    } else if (graph_[id].isInvalid) {
      expectingError([&] { writeSteps(id, lowered_.forwardOf(id)); });
    } else {
      if (id == check_.node && check_.watchesOperand) {
        declare("expected",
                strCat(function("empty"), '(', list(graph_[watched()].type.shape),
                       options(DType::f64, false), ").copy_(", nameOf(watched()), ".detach())"));
      }
      writeLeakProbe(id, writeSteps(id, lowered_.forwardOf(id)));
    }
  }
  const std::string gradient = writeBackward();
  if (check_.onCuda()) synchronize();
  if (check_.watchesOperand) {
    declare("actual", nameOf(watched()) + ".detach().cpu()");
    assertClose();
  }
  if (!check_.role) return;
  const Lowered::Value& node = lowered_.values[check_.node];
  if (check_.role == TensorRole::laterResult)
    return writeCheckOf(textOf(node.laterResults[check_.operand]));
  writeCheckOf(check_.role == TensorRole::result ? textOf(node.tensor) : gradient);
}

}  // namespace opdrift
