#include "oracles/known/tensor_properties.h"

#include <algorithm>
#include <numeric>

#include "core/ops/generic/operators.h"
#include "core/ops/support/kit.h"
#include "core/reduce/trigger.h"

namespace opdrift {
namespace {

using Type = Expression::Type;
using S = const Scene&;

struct ValueClass {
  std::string_view name;
  bool (*holds)(double size, const DTypeInfo& type);
};

constexpr std::array<ValueClass, 9> kValueClasses{{
    {"nan", [](double size, const DTypeInfo&) { return std::isnan(size); }},
    {"infinite", [](double size, const DTypeInfo&) { return std::isinf(size); }},
    {"huge", [](double size, const DTypeInfo& type) { return size * size >= type.largest; }},
    {"large", [](double size, const DTypeInfo&) { return size >= 64; }},
    {"zero", [](double size, const DTypeInfo&) { return size == 0; }},
    {"small", [](double size, const DTypeInfo&) { return size > 0 && size < 0x1p-7; }},
    {"tiny", [](double size,
                const DTypeInfo& type) { return size > 0 && size < 1 / std::sqrt(type.largest); }},
    {"subnormal",
     [](double size, const DTypeInfo& type) { return size > 0 && size < type.smallestNormal; }},
    {"fractional", [](double size, const DTypeInfo&) { return size > std::floor(size); }},
}};

Words classesAmong(const Values& values, DType dtype) {
  Words classes;
  for (const ValueClass& kind : kValueClasses) {
    const auto isOne = [&, &type = info(dtype)](double x) { return kind.holds(std::abs(x), type); };
    if (std::ranges::any_of(values, isOne)) classes.emplace_back(kind.name);
  }
  return classes;
}

Words valueClassNames() {
  Words names(kValueClasses.size());
  std::ranges::transform(kValueClasses, names.begin(), &ValueClass::name);
  return names;
}

// What is known of one tensor of a node.
struct Tensor {
  TensorType type;
  std::optional<Input> input;  // If the program says what it holds, and how.
  std::optional<LayoutKind> layout;
  const Values* values = nullptr;

  std::optional<Values> allValues() const {
    if (values != nullptr) return *values;
    return input ? std::optional(storedValues(input->contents, type)) : std::nullopt;
  }
};
using T = const Tensor&;

Tensor tensorOf(const TensorType& type, const Input* input, const HostTensor* host,
                std::optional<LayoutKind> layout) {
  Tensor tensor{type, std::nullopt, layout, host != nullptr ? &host->values : nullptr};
  if (input != nullptr) tensor.input = *input;
  if (input != nullptr && !layout) tensor.layout = classify(input->contents.layout, type.shape);
  return tensor;
}

// Only a run can tell a generic result's shape, and with it whether its strides matter.
Input resultOf(S s) {
  const Graph::Value& node = s.graph[s.node];
  const CallOptions& call = s.graph.callOptionsOf(s.node);
  Input out{node.type, {.layout = call.layout}};
  if (!node.isGeneric() || call.via != CallVariant::out || node.overload->returns.size() != 1 ||
      !node.op->generic->constraints.property.empty() || s.finding == nullptr ||
      !s.finding->worst || s.finding->worst->evidence.shape.empty())
    return out;
  out.type.shape = s.finding->worst->evidence.shape;
  Layout& layout = out.contents.layout;
  if (!layout.order.empty()) {
    layout.order.resize(out.type.rank());
    std::iota(layout.order.rbegin(), layout.order.rend(), 0);
  }
  if (!layout.slice.isDense()) layout.slice.axis = out.type.rank() - 1;
  return out;
}

std::optional<Tensor> operandAt(S s, ValueId id) {
  if (s.graph[id].isGeneric()) return std::nullopt;
  const HostTensor* host = s.trace != nullptr ? (*s.trace)[id].value.get() : nullptr;
  const Input* input = s.graph.program()[id].input();
  const bool hasRun = host != nullptr && input == nullptr;
  return tensorOf(s.graph[id].type, input, host,
                  hasRun ? std::optional((*s.trace)[id].layout) : std::nullopt);
}

std::optional<Tensor> findTensor(S s, std::string_view name) {
  const Graph::Value& node = s.graph[s.node];
  if (name == "result") {
    const Input out = resultOf(s);
    return tensorOf(out.type, &out, nullptr, {});
  }
  if (name == "cotangent") {
    if (!s.graph.reachedByBackward()[s.node]) return std::nullopt;
    const auto& own = s.graph.program()[s.node].cotangent;
    const Trace::Entry entry = s.trace != nullptr ? (*s.trace)[s.node] : Trace::Entry{};
    return tensorOf(node.type, own && node.uses.empty() ? &*own : nullptr, entry.gradient.get(),
                    entry.gradientLayout);
  }
  const std::vector<ValueId>& operands = s.graph.operandIds(s.node);
  int k = 0;
  while (k < std::ssize(operands) && s.graph.operandName(s.node, k) != name) ++k;
  // As in Python, the first tensor answers to both names.
  if (k == std::ssize(operands) && (name == "self" || name == "input")) k = 0;
  if (k == std::ssize(operands)) return std::nullopt;
  return operandAt(s, operands[k]);
}

Datum isStrided(T t) {
  if (!t.layout) return Unknown{};
  return t.layout != LayoutKind::contiguous && t.layout != LayoutKind::offset;
}

struct TensorProperty {
  std::string_view name;
  Type type;
  Datum (*of)(T);
  Words vocabulary;
};

const std::vector<TensorProperty>& tensorProperties() {
  static const std::vector<TensorProperty> properties{
      {"given", Type::truth, [](T) -> Datum { return true; }},
      {"dtype", Type::word, [](T t) { return wordOf(kDTypeNames, t.type.dtype); },
       wordsOf(kDTypeNames)},
      {"rank", Type::number, [](T t) -> Datum { return 1.0 * t.type.rank(); }},
      {"elements", Type::number, [](T t) -> Datum { return 1.0 * t.type.elements(); }},
      {"size", Type::numbers, [](T t) { return numbersOf(t.type.shape); }},
      {"layout", Type::word,
       [](T t) { return t.layout ? wordOf(kLayoutNames, *t.layout) : Unknown{}; },
       wordsOf(kLayoutNames)},
      {"format", Type::word,
       [](T t) -> Datum {
         if (!t.input) return Unknown{};
         return std::string(nameOfLayout(t.input->contents.layout, t.type.shape));
       },
       wordsOf(kLayoutNames)},
      {"strided", Type::truth, isStrided},
      // Kernels guess a memory format even from the strides of axes of size 1.
      {"reordered", Type::truth,
       [](T t) { return t.input ? Datum(!t.input->contents.layout.order.empty()) : Unknown{}; }},
      {"restrided", Type::truth,
       [](T t) -> Datum {
         if (!t.input) return Unknown{};
         return t.input->contents.layout != Layout{.offset = t.input->contents.layout.offset};
       }},
      {"largest", Type::number,
       [](T t) {
         const std::optional<Values> values = t.allValues();
         return values ? Datum(largestFinite(*values)) : Unknown{};
       }},
      {"lowest", Type::number,
       [](T t) {
         const std::optional<Values> values = t.allValues();
         if (!values) return Datum(Unknown{});
         return values->empty() ? Datum(Absent{}) : Datum(std::ranges::min(*values));
       }},
      {"holds", Type::words,
       [](T t) {
         const std::optional<Values> values = t.allValues();
         return values ? Datum(classesAmong(*values, t.type.dtype)) : Unknown{};
       },
       valueClassNames()},
  };
  return properties;
}

Datum classesOfAllTensors(S s) {
  std::vector<std::optional<Tensor>> tensors{findTensor(s, "cotangent")};
  for (const ValueId id : s.graph.operandIds(s.node)) tensors.push_back(operandAt(s, id));
  Words all;
  for (const std::optional<Tensor>& tensor : tensors) {
    const std::optional<Values> values = tensor ? tensor->allValues() : Values{};
    if (!values) return Unknown{};
    if (tensor)
      std::ranges::copy(classesAmong(*values, tensor->type.dtype), std::back_inserter(all));
  }
  return all;
}

}  // namespace

Expression tensorProperty(const std::string& tensor, std::string_view name) {
  const auto found = std::ranges::find(tensorProperties(), name, &TensorProperty::name);
  if (found == tensorProperties().end()) {
    Words names(tensorProperties().size());
    std::ranges::transform(tensorProperties(), names.begin(), &TensorProperty::name);
    refuse("a tensor has no property ", quote(name), "; ", suggest(name, names));
  }
  const auto evaluate = [tensor, of = found->of](S s) {
    const std::optional<Tensor> known = findTensor(s, tensor);
    return known ? of(*known) : Absent{};
  };
  return {found->type, evaluate, Scope::node, found->vocabulary};
}

Expression classesInAnyTensor() {
  return {Type::words, classesOfAllTensors, Scope::node, valueClassNames()};
}

Expression isAnyOperandStrided() {
  const auto evaluate = [](S s) {
    Datum answer = false;
    for (const ValueId id : s.graph.operandIds(s.node)) {
      const std::optional<Tensor> tensor = operandAt(s, id);
      const Datum own = tensor ? isStrided(*tensor) : false;
      if (own == Datum(true)) return own;
      if (own != Datum(false)) answer = own;
    }
    return answer;
  };
  return {Type::truth, evaluate};
}

Expression classesOf(Expression number) {
  const auto evaluate = [number = std::move(number.evaluate)](S s) -> Datum {
    Datum datum = number(s);
    const double* value = std::get_if<double>(&datum);
    if (value == nullptr) return datum;
    return classesAmong({*value}, s.graph[s.graph.operandIds(s.node)[0]].type.dtype);
  };
  return {Type::words, evaluate, number.scope, valueClassNames()};
}

bool isValueClass(std::string_view word) {
  return std::ranges::count(kValueClasses, word, &ValueClass::name) > 0;
}

}  // namespace opdrift
