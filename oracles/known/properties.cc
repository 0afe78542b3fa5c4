#include "oracles/known/properties.h"

#include <algorithm>
#include <numeric>

#include "core/ops/generic/operators.h"
#include "core/ops/support/kit.h"
#include "core/reduce/trigger.h"
#include "oracles/known/arguments.h"
#include "oracles/known/predicates.h"

namespace opdrift {
namespace {

using Type = Expression::Type;
using S = const Scene&;

template <class Names>
Words wordsOf(const Names& names) {
  return {names.begin(), names.end()};
}

template <class Names, class Choice>
Datum wordOf(const Names& names, Choice choice) {
  return std::string(names[static_cast<std::size_t>(choice)]);
}

Datum numbersOf(const Shape& shape) { return Values(shape.begin(), shape.end()); }

struct ValueClass {
  std::string_view name;
  bool (*holds)(double size, const DTypeInfo& type);
};

constexpr std::array<ValueClass, 7> kValueClasses{{
    {"nan", [](double size, const DTypeInfo&) { return std::isnan(size); }},
    {"infinite", [](double size, const DTypeInfo&) { return std::isinf(size); }},
    {"huge", [](double size, const DTypeInfo& type) { return size * size >= type.largest; }},
    {"large", [](double size, const DTypeInfo&) { return size >= 64; }},
    {"zero", [](double size, const DTypeInfo&) { return size == 0; }},
    {"small", [](double size, const DTypeInfo&) { return size > 0 && size < 0x1p-7; }},
    {"tiny", [](double size,
                const DTypeInfo& type) { return size > 0 && size < 1 / std::sqrt(type.largest); }},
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
  const ValueId id = operands[k];
  if (s.graph[id].isGeneric()) return std::nullopt;
  const HostTensor* host = s.trace != nullptr ? (*s.trace)[id].value.get() : nullptr;
  const Input* input = s.graph.program()[id].input();
  const bool hasRun = host != nullptr && input == nullptr;
  return tensorOf(s.graph[id].type, input, host,
                  hasRun ? std::optional((*s.trace)[id].layout) : std::nullopt);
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
      {"strided", Type::truth,
       [](T t) -> Datum {
         if (!t.layout) return Unknown{};
         return t.layout != LayoutKind::contiguous && t.layout != LayoutKind::offset;
       }},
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

// The element of this tensor that lies where the wrong one does.
Datum atSamePlace(S s, const SharedTensor& tensor) {
  if (!tensor) return s.graph[s.node].isGeneric() ? Datum(Absent{}) : Unknown{};
  if (tensor->type.shape != s.finding->worst->evidence.shape) return Absent{};
  return tensor->values[s.element->index];
}

Datum saturatedSum(S s) {
  if (s.element == nullptr || s.trace == nullptr || s.graph[s.node].isGeneric()) return Absent{};
  const std::vector<ValueId>& operands = s.graph.operandIds(s.node);
  return sumOfSaturatedPairs(*(*s.trace)[operands[0]].value, *(*s.trace)[operands[1]].value,
                             s.element->index, s.element->actual);
}

Datum laterVias(S s) {
  Words vias;
  for (ValueId id = s.node + 1; id < s.graph.size(); ++id) {
    if (s.graph[id].op != nullptr)
      vias.emplace_back(kCallVariantNames[static_cast<std::size_t>(s.graph.callOptionsOf(id).via)]);
  }
  return vias;
}

Datum laterOperators(S s) {
  Words names;
  for (ValueId id = s.node + 1; id < s.graph.size(); ++id) {
    if (s.graph[id].op == nullptr) continue;
    names.emplace_back(s.graph[id].op->name);
    for (const Attribute& attribute : s.graph.program()[id].node()->attributes) {
      const auto* word = std::get_if<std::string>(&attribute.value);
      if (attribute.name == "reduce" && word != nullptr) names.push_back(*word);
    }
  }
  return names;
}

Datum classesOfAllTensors(S s) {
  Words names = wordsOf(s.graph[s.node].op->operands);
  names.emplace_back("cotangent");
  Words all;
  for (const std::string& name : names) {
    const std::optional<Tensor> tensor = findTensor(s, name);
    const std::optional<Values> values = tensor ? tensor->allValues() : Values{};
    if (!values) return Unknown{};
    if (tensor)
      std::ranges::copy(classesAmong(*values, tensor->type.dtype), std::back_inserter(all));
  }
  return all;
}

// A wrong cotangent cannot be the cause of what forward does.
Datum invalidity(S s) {
  const CallOptions& callOptions = s.graph.callOptionsOf(s.node);
  const bool isInForward = s.finding != nullptr && !s.finding->isInBackward();
  return wordOf(kInvalidNames,
                isInForward && !callOptions.isInvalidForward() ? Invalid::no : callOptions.invalid);
}

Datum wrappersOf(S s) {
  Words names;
  for (const Binding& binding : s.graph.program()[s.node].node()->bindings) {
    for (const Wrapper wrapper : binding.wrappers) names.emplace_back(nameOf(wrapper));
  }
  return names;
}

Datum isRightIfContiguous(S s) {
  if (s.graph[s.node].isGeneric() && !s.finding->isCrashOrHang())
    return s.finding->against == Against::plain && s.finding->detail.empty();
  return s.isRightIfContiguous && !s.graph[s.node].isGeneric() ? Datum(s.isRightIfContiguous())
                                                               : Unknown{};
}

Datum isBackwardRun(S s) {
  const CallOptions& callOptions = s.graph.callOptionsOf(s.node);
  return (callOptions.isInvalid() && !callOptions.isInvalidForward()) ||
         s.graph.reachedByBackward()[s.node];
}

const std::map<std::string, Expression, std::less<>>& plainProperties() {
  constexpr std::array<std::string_view, 4> kParts{"result", "indices", "gradient", "gradient"};
  const auto ofElement = [](Datum (*of)(S)) {
    return Expression{Type::number, [of](S s) { return s.element != nullptr ? of(s) : Absent{}; },
                      Scope::element};
  };
  static const std::map<std::string, Expression, std::less<>> properties{
      {"dtype",
       {Type::word, [](S s) { return wordOf(kDTypeNames, s.graph[s.node].boundOp->dtype); },
        Scope::node, wordsOf(kDTypeNames)}},
      {"via",
       {Type::word,
        [](S s) { return wordOf(kCallVariantNames, s.graph.callOptionsOf(s.node).via); },
        Scope::node, wordsOf(kCallVariantNames)}},
      {"later_vias", {Type::words, laterVias, Scope::node, wordsOf(kCallVariantNames)}},
      {"later_ops", {Type::words, laterOperators}},
      {"invalid", {Type::word, invalidity, Scope::node, wordsOf(kInvalidNames)}},
      {"wrong_shape",
       {Type::numbers, [](S s) { return numbersOf(s.graph.callOptionsOf(s.node).wrongShape); }}},
      {"within",
       {Type::word,
        [](S s) { return wordOf(kControlFlowNames, s.graph.callOptionsOf(s.node).within); },
        Scope::node, wordsOf(kControlFlowNames)}},
      {"asks",
       {Type::truth,
        [](S s) -> Datum { return s.graph.callOptionsOf(s.node).ask != LeakProbe{}; }}},
      {"threads", {Type::number, [](S s) -> Datum { return 1.0 * s.graph.threads(); }}},
      {"operands",
       {Type::number, [](S s) -> Datum { return 1.0 * std::ssize(s.graph.operandIds(s.node)); }}},
      {"backward", {Type::truth, isBackwardRun}},
      {"holds", {Type::words, classesOfAllTensors, Scope::node, valueClassNames()}},
      {"generic", {Type::truth, [](S s) -> Datum { return s.graph[s.node].isGeneric(); }}},
      {"overload",
       {Type::word,
        [](S s) {
          return s.graph[s.node].isGeneric() ? Datum(s.graph[s.node].overload->overload) : Absent{};
        }}},
      {"check",
       {Type::word,
        [](S s) { return wordOf(kCrossCheckNames, s.graph.callOptionsOf(s.node).check); },
        Scope::node, wordsOf(kCrossCheckNames)}},
      {"wrappers", {Type::words, wrappersOf, Scope::node, wordsOf(kWrapperNames)}},

      {"kind",
       {Type::word, [](S s) { return wordOf(kKindNames, s.finding->kind); }, Scope::finding,
        wordsOf(kKindNames)}},
      {"part",
       {Type::word, [kParts](S s) { return wordOf(kParts, s.finding->part); }, Scope::finding,
        wordsOf(kParts)}},
      {"detail", {Type::word, [](S s) -> Datum { return s.finding->detail; }, Scope::finding}},
      {"against",
       {Type::word, [](S s) { return wordOf(kAgainstNames, s.finding->against); }, Scope::finding,
        wordsOf(kAgainstNames)}},
      {"which",
       {Type::number, [](S s) -> Datum { return 1.0 * s.finding->operand; }, Scope::finding}},
      {"right_nearby",
       {Type::truth, [](S s) -> Datum { return s.finding->isRightNearby; }, Scope::finding}},
      {"message", {Type::word, [](S s) -> Datum { return s.finding->message; }, Scope::finding}},
      {"right_if_contiguous", {Type::truth, isRightIfContiguous, Scope::finding}},
      {"keeps_sum",
       {Type::truth,
        [](S s) -> Datum {
          if (!s.finding->worst) return Absent{};
          return s.finding->worst->keepsSum ? Datum(*s.finding->worst->keepsSum) : Unknown{};
        },
        Scope::finding}},
      {"scale",
       {Type::number,
        [](S s) -> Datum {
          if (!s.finding->worst) return Absent{};
          return s.finding->worst->scale ? Datum(*s.finding->worst->scale) : Unknown{};
        },
        Scope::finding}},

      {"actual", ofElement([](S s) -> Datum { return s.element->actual; })},
      {"reference", ofElement([](S s) -> Datum { return s.element->reference; })},
      {"bound", ofElement([](S s) -> Datum { return s.element->bound; })},
      {"error",
       ofElement([](S s) -> Datum { return std::abs(s.element->actual - s.element->reference); })},
      {"position",
       {Type::numbers,
        [](S s) -> Datum {
          if (s.element == nullptr) return Absent{};
          return numbersOf(coordinatesOf(s.element->index, s.finding->worst->evidence.shape));
        },
        Scope::element}},
      {"element", ofElement([](S s) -> Datum {
         if (s.trace == nullptr) return Absent{};
         return atSamePlace(s, (*s.trace)[s.graph.operandIds(s.node)[0]].value);
       })},
      {"upstream", ofElement([](S s) -> Datum {
         return s.trace != nullptr ? atSamePlace(s, (*s.trace)[s.node].gradient) : Absent{};
       })},
  };
  return properties;
}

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

Expression lookUp(const OpDef& op, std::string_view name) {
  if (const std::size_t dot = name.find('.'); dot != std::string_view::npos) {
    const std::string owner(name.substr(0, dot));
    if (owner == "args") return attributeOf(op, std::string(name.substr(dot + 1)));
    Words owners = wordsOf(op.operands);
    owners.insert(owners.end(), {"result", "cotangent", "args", "input"});
    if (const GenericOperator* generic =
            std::ranges::count(owners, owner) > 0 ? nullptr : findGenericOperator(op.name))
      owners.insert(owners.end(), generic->definition.operands.begin(),
                    generic->definition.operands.end());

    if (std::ranges::count(owners, owner) == 0)
      refuse(op.name, " has no tensor ", quote(owner), "; ", suggest(owner, owners));
    return tensorProperty(owner, name.substr(dot + 1));
  }
  if (const auto found = plainProperties().find(name); found != plainProperties().end())
    return found->second;
  if (op.name == "int_mm" && name == "sum_of_saturated_pairs")
    return {Type::number, saturatedSum, Scope::element};
  Words names;
  for (const NodePredicate& predicate : predicatesOf(op)) {
    names.emplace_back(predicate.name);
    if (predicate.name != name) continue;
    // A predicate takes the arguments to be valid.
    return {Type::truth, [predicate](S s) -> Datum {
              return s.graph[s.node].isGeneric() == predicate.isOfGenericCall &&
                     !s.graph.callOptionsOf(s.node).isInvalidForward() &&
                     predicate.holds(s.graph, s.node);
            }};
  }
  for (const auto& entry : plainProperties()) names.push_back(entry.first);
  refuse(op.name, " has no property ", quote(name), "; ", suggest(name, names),
         " A word goes in quotes, and an attribute after 'args.'");
}

}  // namespace

Expression propertyOf(const OpDef& op, std::string_view name) {
  Expression property = lookUp(op, name);
  if (property.scope == Scope::element) return property;
  // A symptom is asked of each wrong element, and `holds` alone reads every operand.
  property.evaluate = [key = std::string(name), evaluate = std::move(property.evaluate)](S s) {
    if (s.element == nullptr) return evaluate(s);
    const auto [entry, isNew] = s.remembered.try_emplace(key);
    if (isNew) entry->second = evaluate(s);
    return entry->second;
  };
  return property;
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
