#include "core/reduce/trigger.h"

#include <algorithm>

#include "core/ir/edit.h"
#include "core/ir/print.h"
#include "core/ops/attributes.h"
#include "core/ops/generic/operators.h"
#include "core/reduce/variants.h"

namespace opdrift {
namespace {

constexpr std::string_view kArgument = "argument ";

std::string nameOf(const CallOptions& callOptions) {
  return callOptions.isInvalid()
             ? strCat("invalid ", kInvalidNames[static_cast<std::size_t>(callOptions.invalid)])
             : strCat(kCallVariantNames[static_cast<std::size_t>(callOptions.via)]);
}

std::string_view kindOfValues(const Contents& contents) {
  Values numbers = contents.fill.arguments;
  for (const Patch& patch : contents.patches) numbers.push_back(patch.value);
  if (std::ranges::any_of(numbers, [](double number) { return std::isnan(number); }))
    return kNanValues;
  return std::ranges::any_of(numbers, [](double number) { return std::isinf(number); })
             ? kInfiniteValues
             : "finite values";
}

void replaceNonFinite(Contents& contents, double replacement) {
  const auto replace = [&](double& number) {
    number = std::isfinite(number) ? number : replacement;
  };
  std::ranges::for_each(contents.fill.arguments, replace);
  for (Patch& patch : contents.patches) replace(patch.value);
}

void addTensorFacts(const Input& tensor, const std::string& role, Facts& facts) {
  facts["layout of " + role] = nameOfLayout(tensor.contents.layout, tensor.type.shape);
  facts["values of " + role] = kindOfValues(tensor.contents);
}

std::string emptinessOf(const Graph& graph, ValueId id) {
  return hasEmptyOperand(graph, id) ? "empty" : "not empty";
}

// With `inAttributes` a list such as a shape loses its zeros too.
Program withoutEmptyAxes(Program program, ValueId culprit, bool inAttributes) {
  for (Input* tensor : tensorsOf(program)) {
    Shape shape = tensor->type.shape;
    std::ranges::replace(shape, 0, 1);
    resize(*tensor, std::move(shape));
  }
  for (Attribute& attribute : program[culprit].node()->attributes) {
    if (auto* list = std::get_if<Shape>(&attribute.value); list != nullptr && inAttributes)
      std::ranges::replace(*list, 0, 1);
  }
  return program;
}

std::vector<Node> genericNeighboursOf(const Node& node) {
  std::vector<Node> nodes = withPlainerBindings(node);
  for (std::size_t i = 0; i < node.attributes.size(); ++i) {
    Attributes& attributes = nodes.emplace_back(node).attributes;
    attributes.erase(attributes.begin() + static_cast<Index>(i));
    if (const bool* flag = std::get_if<bool>(&node.attributes[i].value))
      nodes.emplace_back(node).attributes[i].value = !*flag;
  }
  return nodes;
}

// Programs that differ from this one in one respect.
std::vector<Program> neighboursOf(const Candidate& specimen, bool triesLayouts) {
  const Program& program = specimen.graph.program();
  std::vector<Program> neighbours;
  for (const DType dtype : kFloatTypes) convert(neighbours.emplace_back(program), dtype);
  for (const DType dtype : kIntegralTypes) {
    if (!isFloat(mainDType(program))) convert(neighbours.emplace_back(program), dtype);
  }

  Program changed = program;
  for (Input* tensor : tensorsOf(changed)) {
    const Input original = *tensor;
    for (const Layout& layout : simpleLayouts(triesLayouts ? original.type.rank() : 0)) {
      *tensor = withLayout(original, layout);
      // An expansion that loses values would be a second change.
      if (strCat(spelledOut(*tensor).contents.fill.arguments) ==
          strCat(spelledOut(original).contents.fill.arguments)) {
        neighbours.push_back(changed);
      }
    }
    for (const double replacement : {1.5, HUGE_VAL, -HUGE_VAL, double{NAN}}) {
      *tensor = original;
      replaceNonFinite(tensor->contents, replacement);
      neighbours.push_back(changed);
    }
    *tensor = original;
  }

  if (hasEmptyOperand(specimen.graph, specimen.culprit)) {
    for (const bool inAttributes : {false, true})
      neighbours.push_back(withoutEmptyAxes(program, specimen.culprit, inAttributes));
  }

  const auto nodeOfNew = [&]() -> Node& {
    return *neighbours.emplace_back(program)[specimen.culprit].node();
  };
  if (specimen.graph[specimen.culprit].isGeneric()) {
    for (Node& other : genericNeighboursOf(*program[specimen.culprit].node()))
      nodeOfNew() = std::move(other);
  }
  nodeOfNew().operands.pop_back();
  nodeOfNew().callOptions = {};
  nodeOfNew().callOptions.layout = {};
  nodeOfNew().callOptions.threads = 1;
  const std::unique_ptr<BoundOp> plain = specimen.graph[specimen.culprit].op->make();
  for (const Field& field : plain->fields()) {
    const auto isThis = [&](const Attribute& attribute) { return attribute.name == field.name; };
    Attributes& attributes = nodeOfNew().attributes;
    const bool wasDefault = std::erase_if(attributes, isThis) == 0;
    if (bool* const* flag = std::get_if<bool*>(&field.member); flag != nullptr && wasDefault) {
      attributes.push_back({std::string(field.name), !**flag});
    }
  }
  for (Statement& statement : neighbours.emplace_back(program)) statement.cotangent.reset();
  return neighbours;
}

Facts genericFactsOf(const Graph& graph, ValueId id) {
  const Node& node = *graph.program()[id].node();
  const CallOptions& call = node.callOptions;
  Facts facts{{"dtype", std::string(info(graph[id].boundOp->dtype).torchName)},
              {"way", nameOf(call)},
              {"emptiness", emptinessOf(graph, id)},
              {"check", strCat(kCrossCheckNames[static_cast<std::size_t>(call.check)])},
              {"threads", graph.threads() > 1 ? "several" : "one"}};
  std::set<std::string_view> wrappers;
  for (const ArgumentSchema& argument : graph[id].overload->arguments) {
    if (argument.takesTensors()) continue;
    const auto given = std::ranges::find(node.attributes, argument.name, &Attribute::name);
    const bool isGiven = given != node.attributes.end();
    const bool isFlag = isGiven && std::holds_alternative<bool>(given->value);
    facts.try_emplace(argument.name, isFlag ? print(given->value) : (isGiven ? "set" : "default"));
  }
  for (std::size_t k = 0; k < node.operands.size(); ++k) {
    const Binding& binding = node.bindings[k];
    for (const Wrapper wrapper : binding.wrappers) wrappers.insert(nameOf(wrapper));
    const Input* input = graph.program()[node.operands[k]].input();
    const bool isFirst = k == 0 || node.bindings[k - 1].argument != binding.argument;
    if (input != nullptr && isFirst && binding.argument != "dtype")
      addTensorFacts(*input, strCat(kArgument, binding.argument), facts);
  }
  facts["wrappers"] = wrappers.empty() ? "none" : join(wrappers, " and ");

  if (call.via == CallVariant::out)
    facts["layout of the result"] = nameOfLayout(call.layout, graph[id].type.shape);
  return facts;
}

Facts factsOf(const Graph& graph, ValueId id) {
  if (graph[id].isGeneric()) return genericFactsOf(graph, id);
  const Statement& statement = graph.program()[id];
  const Node& node = *statement.node();
  Facts facts{
      {"dtype", std::string(info(graph[id].boundOp->dtype).torchName)},
      {"way", nameOf(node.callOptions)},
      {"emptiness", emptinessOf(graph, id)},
      {"within", strCat(kControlFlowNames[static_cast<std::size_t>(node.callOptions.within)])},
      {"ask", node.callOptions.ask == LeakProbe{} ? "nothing" : "a query"},
      {"threads", graph.threads() > 1 ? "several" : "one"},
      {"operands", strCat(node.operands.size())},
      {"backward", graph.reachedByBackward()[id] ? "yes" : "no"}};
  const std::unique_ptr<BoundOp> plain = graph[id].op->make();
  const std::unique_ptr<BoundOp> bound = bindAttributes(*graph[id].op, node.attributes);
  const Fields defaults = plain->fields();
  const Fields fields = bound->fields();
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const Literal value = valueOf(fields[i]);
    const bool isChoice =
        std::holds_alternative<bool>(value) || std::holds_alternative<std::string>(value);
    const bool isDefault = value == valueOf(defaults[i]) && !fields[i].required;
    facts[std::string(fields[i].name)] = isChoice ? print(value) : (isDefault ? "default" : "set");
  }
  for (std::size_t k = 0; k < node.operands.size(); ++k) {
    if (const Input* input = graph.program()[node.operands[k]].input())
      addTensorFacts(*input, strCat("operand ", k + 1), facts);
  }
  if (node.callOptions.via >= CallVariant::out)
    facts["layout of the result"] = nameOfLayout(node.callOptions.layout, graph[id].type.shape);
  if (statement.cotangent && graph[id].uses.empty())
    addTensorFacts(*statement.cotangent, "the cotangent", facts);
  return facts;
}

bool hidesInIntegers(const Candidate& specimen, const Predicate& holds) {
  if (!isFloat(specimen.graph[specimen.culprit].boundOp->dtype)) return false;
  Program program = specimen.graph.program();
  convert(program, DType::i64);
  const std::optional<Graph> integral = repaired(std::move(program));
  return !integral || !holds(*integral);
}

}  // namespace

std::string_view nameOfLayout(const Layout& layout, const Shape& shape) {
  const LayoutKind kind = classify(layout, shape);
  if (!layout.expanded.empty()) return nameOf(LayoutKind::expanded);
  if (kind != LayoutKind::contiguous || std::ranges::is_sorted(layout.order)) return nameOf(kind);
  const bool isChannelsLast =
      shape.size() > 2 && layout.order == channelsLastOrder(static_cast<int>(shape.size()));
  return nameOf(isChannelsLast ? LayoutKind::channelsLast : LayoutKind::permuted);
}

bool hasEmptyOperand(const Graph& graph, ValueId id) {
  return std::ranges::any_of(graph.operandIds(id), [&](ValueId operand) {
    return !graph[operand].isGeneric() && graph[operand].type.elements() == 0;
  });
}

std::string_view operandIn(std::string_view aspect, const OpDef& op) {
  if (const std::size_t at = aspect.find(kArgument); at != std::string_view::npos)
    return aspect.substr(at + kArgument.size());
  for (int k = 0; k < op.maxOperands(); ++k) {
    if (aspect.ends_with(strCat("operand ", k + 1))) return op.operands[k];
  }
  return {};
}

std::optional<std::string> Trigger::conflictWith(const Trigger& other) const {
  for (const auto& [aspect, own] : needs) {
    const auto found = other.needs.find(aspect);
    if (found == other.needs.end()) continue;
    const RequiredProperty& theirs = found->second;
    if (own.isolated && theirs.isolated && std::ranges::includes(own.hiding, theirs.showing) &&
        std::ranges::includes(theirs.hiding, own.showing)) {
      return aspect;
    }
  }
  return std::nullopt;
}

Trigger learnTrigger(const Candidate& specimen, const Predicate& holds, bool triesLayouts,
                     const std::function<bool(const Graph&)>& isRun) {
  const Graph& graph = specimen.graph;
  const ValueId culprit = specimen.culprit;
  if (culprit < 0 || graph[culprit].op == nullptr) return {};
  const Facts facts = factsOf(graph, culprit);
  Trigger trigger{{}, graph[graph.operandIds(culprit)[0]].type.elements()};
  // No valid program differs from an invalid one in that alone, nor one that is invalid otherwise.
  if (graph[culprit].isInvalid) {
    RequiredProperty& need = trigger.needs["way"] = {
        facts.at("way"), {facts.at("way")}, {kCallVariantNames.begin(), kCallVariantNames.end()}};
    for (const std::string_view kind : kInvalidNames) need.hiding.insert(strCat("invalid ", kind));
    need.hiding.erase(need.value);
  }
  for (Program& program : neighboursOf(specimen, triesLayouts)) {
    const std::optional<Graph> neighbour = repaired(std::move(program));
    if (!neighbour) continue;
    // Only inputs, which come before the culprit, can have gone.
    const ValueId id = culprit - (graph.size() - neighbour->size());
    Facts changes = factsOf(*neighbour, id);
    std::erase_if(changes, [&](const auto& fact) {
      return !facts.contains(fact.first) || facts.at(fact.first) == fact.second;
    });
    if (changes.size() != 1) continue;
    const std::string& aspect = changes.begin()->first;
    const std::string& value = changes.begin()->second;
    RequiredProperty& need =
        trigger.needs.try_emplace(aspect, RequiredProperty{facts.at(aspect), {facts.at(aspect)}})
            .first->second;
    if (need.showing.contains(value)) continue;
    const bool shows = holds(*neighbour).has_value();
    if (!shows && isRun && !isRun(*neighbour)) continue;
    need.isolated = need.isolated && (*neighbour)[id].type.shape == graph[culprit].type.shape;
    need.hiding.erase(value);
    (shows ? need.showing : need.hiding).insert(value);
  }
  std::erase_if(trigger.needs, [](const auto& entry) { return entry.second.hiding.empty(); });
  trigger.hidesInIntegers = hidesInIntegers(specimen, holds);
  return trigger;
}

}  // namespace opdrift
