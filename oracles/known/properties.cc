#include "oracles/known/properties.h"

#include <algorithm>

#include "core/ops/generic/operators.h"
#include "core/ops/support/kit.h"
#include "core/reduce/trigger.h"
#include "oracles/known/arguments.h"
#include "oracles/known/predicates.h"
#include "oracles/known/tensor_properties.h"

namespace opdrift {
namespace {

using Type = Expression::Type;
using S = const Scene&;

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
      {"holds", classesInAnyTensor()},
      {"any_strided", isAnyOperandStrided()},
      {"any_empty", {Type::truth, [](S s) -> Datum { return hasEmptyOperand(s.graph, s.node); }}},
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

}  // namespace opdrift
