#include "oracles/facts.h"

#include <algorithm>

#include "core/ir/scanner.h"

namespace opdrift {
namespace {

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

// What is known of one tensor. Null and nothing stand for what is not yet.
struct Known {
  const TensorType& type;
  std::optional<LayoutKind> layout;
  const Values* values = nullptr;
  const Input* input = nullptr;
};

// Such as "axis=513..1023" or "elements=257..".
struct Range {
  bool isOfAxis;
  Index least;
  Index most;
};

std::optional<Range> parseRange(std::string_view property) {
  const std::size_t equals = property.find('=');
  const std::string_view name = property.substr(0, equals);
  if (equals == std::string_view::npos || (name != "axis" && name != "elements"))
    return std::nullopt;
  const std::size_t dots = property.find("..");
  require(dots != std::string_view::npos, "a range is written as axis=2..5 or elements=257.., not ",
          quote(property));
  const auto number = [](std::string_view text) {
    Scanner scanner(text);
    const Index value = scanner.integer("a whole number");
    if (!scanner.atEnd()) scanner.unexpected("the end of the range");
    return value;
  };
  const std::string_view last = property.substr(dots + 2);
  const Range range{name == "axis", number(property.substr(equals + 1, dots - equals - 1)),
                    last.empty() ? INT64_MAX : number(last)};
  require(range.least <= range.most, "the range ", quote(property), " is empty");
  return range;
}

bool has(const Known& tensor, std::string_view property) {
  if (const std::optional<Range> range = parseRange(property)) {
    const auto isWithin = [&](Index size) { return size >= range->least && size <= range->most; };
    return range->isOfAxis ? std::ranges::any_of(tensor.type.shape, isWithin)
                           : isWithin(tensor.type.elements());
  }
  if (property == "given" || property == info(tensor.type.dtype).name ||
      property == cat("rank", tensor.type.rank()))
    return true;
  if (property == "empty" || property == "unit_axis")
    return std::ranges::count(tensor.type.shape, property == "empty" ? 0 : 1) > 0;
  // Kernels guess a memory format even from the strides of axes of size 1.
  if (property == "reordered")
    return tensor.input == nullptr || !tensor.input->contents.layout.order.empty();
  if (property == "restrided") {
    const Layout* given = tensor.input != nullptr ? &tensor.input->contents.layout : nullptr;
    return given == nullptr || *given != Layout{.offset = given->offset};
  }
  if (property == "strided" || std::ranges::count(kLayoutNames, property) > 0) {
    if (!tensor.layout) return true;
    const bool isDense =
        tensor.layout == LayoutKind::contiguous || tensor.layout == LayoutKind::offset;
    return property == "strided" ? !isDense : property == nameOf(*tensor.layout);
  }
  const auto* kind = std::ranges::find(kValueClasses, property, &ValueClass::name);
  if (kind == kValueClasses.end()) return false;
  if (tensor.values == nullptr && tensor.input == nullptr) return true;
  return std::ranges::any_of(
      tensor.values != nullptr ? *tensor.values : storedValues(tensor.input->contents, tensor.type),
      [&](double value) { return kind->holds(std::abs(value), info(tensor.type.dtype)); });
}

Known knownOf(const TensorType& type, const Input* input) {
  if (input == nullptr) return {type};
  return {type, classify(input->contents.layout, type.shape), nullptr, input};
}

// "actual" and "element" are the wrong value, and the first operand's at the same place.
bool worstHas(std::string_view name, std::string_view property, const Graph& graph, ValueId id,
              const Trace* trace, const Finding* finding) {
  if (finding == nullptr || !finding->worst || trace == nullptr) return false;
  const WorstElement& worst = *finding->worst;
  if (property == "close")
    return std::abs(finding->actual() - worst.reference) <= 0x1p-10 * std::abs(worst.reference);
  if (property == "index") return finding->part == Part::indices;
  const HostTensor& subject = *(*trace)[graph.operandIds(id)[0]].value;
  if (name == "element" && subject.type.shape != worst.evidence.shape) return false;
  const Values value{name == "actual"
                         ? finding->actual()
                         : subject.values[flatIndex(worst.position, subject.type.shape)]};
  return has({subject.type, {}, &value}, property);
}

bool tensorHas(std::string_view name, std::string_view property, const Graph& graph, ValueId id,
               const Trace* trace) {
  const TensorType& type = graph[id].type;
  if (name == "result") {
    const Input result = outTensorOf(graph, id);
    return has(knownOf(type, &result), property);
  }
  if (name == "cotangent") {
    if (!graph.reachedByBackward()[id]) return false;
    const auto& own = graph.program()[id].cotangent;
    if (trace != nullptr && (*trace)[id].gradientLayout)
      return has({type, (*trace)[id].gradientLayout,
                  (*trace)[id].gradient ? &(*trace)[id].gradient->values : nullptr},
                 property);
    return has(knownOf(type, own && graph[id].uses.empty() ? &*own : nullptr), property);
  }
  const std::vector<std::string_view>& names = graph[id].op->operands;
  if (name == "operand") {
    return std::ranges::any_of(
        names, [&](std::string_view each) { return tensorHas(each, property, graph, id, trace); });
  }
  const auto k = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
  if (k >= graph.operandIds(id).size()) return false;
  const ValueId operand = graph.operandIds(id)[k];
  if (trace == nullptr || !(*trace)[operand].value)
    return has(knownOf(graph[operand].type, graph.program()[operand].input()), property);
  return has({graph[operand].type, (*trace)[operand].layout, &(*trace)[operand].value->values,
              graph.program()[operand].input()},
             property);
}

std::vector<std::string> wordsAmong(std::string_view text, const std::vector<std::string>& choices,
                                    bool takesRanges = false) {
  std::vector<std::string> words;
  for (const std::string_view word : split(text, '|')) {
    words.emplace_back(trim(word));
    if (std::ranges::count(choices, words.back()) == 0 &&
        !(takesRanges && parseRange(words.back())))
      refuse("a fact cannot hold ", quote(words.back()), "; ", suggest(words.back(), choices));
  }
  return words;
}

}  // namespace

bool isOneValue(std::string_view tensor) { return tensor == "actual" || tensor == "element"; }

Fact parseFact(std::string_view text, const Operator& op) {
  const std::vector<std::string_view> sides = split(text, ':');
  require(sides.size() == 2, "a fact is written as \"input: strided\", not ", quote(text));
  std::vector<std::string> tensors{"operand", "result", "cotangent", "actual", "element"};
  tensors.insert(tensors.end(), op.operands.begin(), op.operands.end());
  std::vector<std::string> properties{"given",     "empty",     "unit_axis", "strided",
                                      "reordered", "restrided", "close",     "index"};
  properties.insert(properties.end(), kLayoutNames.begin(), kLayoutNames.end());
  properties.insert(properties.end(), kDTypeNames.begin(), kDTypeNames.end());
  for (const ValueClass& kind : kValueClasses) properties.emplace_back(kind.name);
  for (int rank = 0; rank <= limits::kRank; ++rank) properties.push_back(cat("rank", rank));
  Fact fact{wordsAmong(sides[0], tensors), wordsAmong(sides[1], properties, true)};
  for (const std::string& property : fact.properties) {
    const bool isOfActual = property == "close" || property == "index";
    const bool isOfValue = std::ranges::count(kValueClasses, property, &ValueClass::name) > 0;
    for (const std::string& tensor : fact.tensors) {
      require(isOfActual ? tensor == "actual" : isOfValue || !isOneValue(tensor), quote(property),
              " cannot be said of ", quote(tensor));
    }
  }
  return fact;
}

bool holds(const Fact& fact, const Graph& graph, ValueId id, const Trace* trace,
           const Finding* finding) {
  return std::ranges::any_of(fact.tensors, [&](const std::string& name) {
    return std::ranges::any_of(fact.properties, [&](const std::string& property) {
      return isOneValue(name) ? worstHas(name, property, graph, id, trace, finding)
                              : tensorHas(name, property, graph, id, trace);
    });
  });
}

}  // namespace opdrift
