#include "core/generate/generic/sample.h"

#include <algorithm>

#include "core/generate/generic/operands.h"
#include "core/generate/generic/sequence.h"
#include "core/ir/scanner.h"
#include "core/ops/generic/operators.h"

namespace opdrift {
namespace {

// Enough for kernels to share their work among threads.
constexpr Index kThreadedElements = 40000;

// Only a compiler can get views and writes wrong that eager mode has right one by one.
constexpr double kSequenceChance = 0.4;

// A tiled call costs as much as a thousand others.
constexpr double kTiledChance = 1.0 / 4000;

bool isReal(std::string_view text) {
  return text.ends_with("inf") ||
         (text.find('.') != std::string_view::npos && text.find("..") == std::string_view::npos);
}

// A name may be a tensor's in one overload, and a number's or a list's in another.
bool fits(const Constraints::Rule& rule, const ArgumentSchema& argument) {
  const bool isList = rule.name.ends_with("[]");
  if (rule.name.substr(0, rule.name.size() - (isList ? 2 : 0)) != argument.name) return false;
  if (rule.text == "_") return true;
  const bool isTensor = !isList && rule.text.find_first_of("[{") != std::string_view::npos;
  const bool isWord = rule.text.find('\'') != std::string_view::npos;
  const bool takesWord = argument.type == ArgumentType::word ||
                         argument.type == ArgumentType::dtype ||
                         argument.type == ArgumentType::memoryFormat;
  return isList == argument.isNumberList() && isTensor == argument.takesTensors() &&
         isWord == takesWord;
}

CallOptions drawCallOptions(const GenericOperator& op, const Overload& overload,
                            const GeneratorConfig& config, Rng& rng) {
  using enum CrossCheck;
  CallOptions call;
  if (config.capabilities.compiles) {
    if (overload.inPlace && op.constraints.property.empty() && rng.chance(0.2))
      call.via = CallVariant::inPlace;
    return call;
  }
  if (config.capabilities.decompositions && rng.chance(0.25)) return {.check = decomposition};
  if (config.admits(DType::f64) && isDifferentiable(op, overload) &&
      rng.chance(op.isCovered() ? 0.55 : 0.35)) {
    call.check = rng.oneOf({op.isCovered() ? forward : reverse, reverse, forward, forward,
                            reverseOverReverse, reverseOverReverse, forwardOverReverse,
                            reverseOverForward, forwardOverForward});
    return call;
  }
  const double roll = rng.unit();
  if (roll < 0.25 && overload.out) {
    call.via = CallVariant::out;
    if (!op.constraints.has(Trait::contiguous)) call.layout = rng.pick(genericOutLayouts());
  } else if (roll >= 0.25 && roll < 0.37 && overload.inPlace && op.constraints.property.empty()) {
    call.via = CallVariant::inPlace;
  } else if (roll >= 0.37 && roll < 0.47 && !isRandom(op, overload) &&
             !op.constraints.has(Trait::sparse)) {
    call.check = vmap;
  } else if (roll >= 0.47 && roll < 0.51 && !op.constraints.has(Trait::sparse)) {
    call.check = meta;
  } else if (roll > 0.99 && !op.constraints.has(Trait::small)) {
    call.threads = rng.between(2, 4);
  }
  return call;
}

std::optional<OperandStyle> drawStyle(const GenericOperator& op, const Overload& overload,
                                      const CallOptions& call, const GeneratorConfig& config,
                                      Rng& rng) {
  const Constraints& traits = op.constraints;
  const bool isIntegral =
      traits.has(Trait::integers) ||
      (!traits.has(Trait::floats) && !traits.has(Trait::lapack) && rng.chance(0.1));
  OperandStyle style{call.checksDerivative()
                         ? DType::f64
                         : (isIntegral ? config.drawIntegralType(rng) : config.drawDType(rng))};
  if (isHalf(style.dtype) && (traits.has(Trait::lapack) || rng.chance(0.4)))
    style.dtype = DType::f32;
  style.isComplex = style.dtype <= DType::f32 && !traits.has(Trait::real) && rng.chance(0.18);
  if (op.isCovered() && isFloat(style.dtype) && !style.isComplex) style.dtype = DType::f64;
  style.isContiguous = traits.has(Trait::contiguous);
  if (!config.admits(style.dtype)) return std::nullopt;
  if (isFloat(style.dtype) && !traits.has(Trait::finite) && !traits.has(Trait::lapack) &&
      rng.chance(0.3))
    style.profile = drawValueProfile(rng);
  if (call.checksDerivative() || call.check == CrossCheck::vmap)
    style.gradChance = call.checksDerivative() ? 0.85 : 0.6;
  if (call.check == CrossCheck::none && !traits.has(Trait::strided) &&
      !config.capabilities.compiles) {
    style.bitChance = 0.04;
    style.sparseChance = overload.hasSparseKernel ? 0.15 : 0;
    style.promotionChance = overload.isPointwise ? 0.1 : 0;
    style.reuseChance = overload.isPointwise ? 0.1 : 0;
  }
  return style;
}

Index drawElementBudget(const CallOptions& call, const GeneratorConfig& config, Rng& rng) {
  if (call.threads > 1) return kThreadedElements;
  if (call.checksDerivative()) return rng.chance(0.85) ? 24 : 120;
  const double roll = rng.unit();
  return std::min(config.size() * (roll < 0.6 ? 48 : (roll < 0.96 ? 400 : 2000)),
                  kThreadedElements);
}

class Sampler {
 public:
  Sampler(const Constraints& constraints, const Overload& overload, CallOptions call,
          OperandStyle style, Index elementBudget, Rng& rng)
      : constraints_(constraints),
        overload_(overload),
        style_(style),
        rng_(rng),
        expressions_(constraints, rng, elementBudget),
        operands_(style, expressions_, rng),
        node_{strCat(kGenericPrefix, overload.fullName()), {}, {}, std::move(call)} {}

  Program draw() && {
    for (const ArgumentSchema& argument : overload_.arguments) draw(argument);
    Program program = operands_.takeInputs();
    program.push_back({"y", std::move(node_)});
    return program;
  }

 private:
  std::string guessFor(const ArgumentSchema& argument) const {
    const std::string length = argument.length > 0 ? strCat(argument.length) : "(1..2)";
    switch (argument.type) {
      case ArgumentType::tensor:
        return node_.operands.empty() ? "[S]" : "[S]|[S]|[T]";
      case ArgumentType::tensorList:
      case ArgumentType::optionalTensorList:
        return "[S]";
      case ArgumentType::integer:
        return "0..3";
      case ArgumentType::real:
        return "0.5|1.0|2.0|0.1|3.5";
      case ArgumentType::scalar:
        return "scalar";
      case ArgumentType::boolean:
        return "true|false";
      case ArgumentType::dtype:
        if (style_.isComplex) return "_";
        return node_.callOptions.checksDerivative() ? "'f64'" : "'f64'|'f32'";
      case ArgumentType::memoryFormat:
        return "'contiguous_format'|'preserve_format'|'channels_last'";
      case ArgumentType::integerList:
      case ArgumentType::realList:
        return strCat("[1..3#", length, ']');
      case ArgumentType::scalarList:
        return "[1..3#count]";
      case ArgumentType::booleanList:
        return strCat("[0..1#", length, ']');
      default:
        return "_";
    }
  }

  Literal literalOf(std::string_view text, const ArgumentSchema& argument) {
    if (text.starts_with('\'')) return std::string(text.substr(1, text.size() - 2));
    if (text == "true" || text == "false" || text == "None" || isReal(text))
      return Scanner(text).literal();
    if (argument.isNumberList()) return expressions_.list(text);
    if (text != "scalar") return expressions_.number(text);
    const bool isWhole = !isFloat(style_.dtype) || rng_.chance(0.2);
    return isWhole ? Literal(rng_.between(-2, 4)) : Literal(rng_.scalar());
  }

  void drawTensors(std::string_view rule, std::string_view chosen, const ArgumentSchema& argument) {
    if (!argument.isTensorList()) return operands_.add(chosen, {argument.name}, node_);
    const std::vector<std::string_view> items =
        chosen.starts_with('{') ? splitOutside(chosen.substr(1, chosen.size() - 2), ';')
                                : std::vector(expressions_.number("count"), rule);
    for (int position = 0; position < std::ssize(items); ++position) {
      if (items[position] != "None")
        operands_.add(expressions_.choose(items[position]), {argument.name, position}, node_);
    }
  }

  void draw(const ArgumentSchema& argument) {
    const bool makesTensor =
        std::ranges::none_of(overload_.arguments, &ArgumentSchema::takesTensors);
    const auto& rules = constraints_.arguments;
    const auto rule = std::find_if(rules.rbegin(), rules.rend(),
                                   [&](const auto& each) { return fits(each, argument); });
    if (argument.type == ArgumentType::dtype && makesTensor && node_.operands.empty())
      return operands_.add(constraints_.has(Trait::integers) ? "ints(0,1)[]" : "real[]",
                           {argument.name}, node_);
    const bool isGuess = rule == rules.rend() || rule->isForAll;
    const double omitChance = argument.type == ArgumentType::dtype ? 0.85 : 0.45;
    if (isGuess && !argument.isRequired() && rng_.chance(omitChance)) return;
    const std::string text = rule != rules.rend() ? std::string(rule->text) : guessFor(argument);
    const std::string_view chosen = expressions_.choose(text);
    if (chosen == "_") return;
    if (argument.takesTensors()) return drawTensors(text, chosen, argument);
    node_.attributes.push_back({argument.name, literalOf(chosen, argument)});
  }

  const Constraints& constraints_;
  const Overload& overload_;
  OperandStyle style_;
  Rng& rng_;
  Expressions expressions_;
  OperandSampler operands_;
  Node node_;
};

// Few values, many times over: their rounding errors then add up, and do not cancel.
std::optional<Graph> generateTiledCall(const GeneratorConfig& config, Rng& rng) {
  const GenericOperator& op = config.drawGenericOperator(rng);
  if (!op.constraints.has(Trait::accumulates) || !config.admits(DType::f32)) return std::nullopt;
  Constraints ofVectors = op.constraints;
  ofVectors.symbols.push_back({"rank", "1"});
  const Overload& overload = op.overloads[rng.below(std::ssize(op.overloads))];
  try {
    Program program = Sampler(ofVectors, overload, {}, {.dtype = DType::f32, .isContiguous = true},
                              rng.between(1, 3), rng)
                          .draw();
    Node& node = *program.back().node();
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      if (program[node.operands[k]].input()->type.shape == program[0].input()->type.shape)
        node.bindings[k].wrappers.push_back(Wrapper::tiled);
    }
    return Graph(std::move(program));
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

}  // namespace

std::optional<Graph> generateGenericCall(const GenericOperator& op, const GeneratorConfig& config,
                                         Rng& rng) {
  constexpr int kTries = 12;
  for (int tries = 0; tries < kTries; ++tries) {
    const Overload& overload = op.overloads[rng.below(std::ssize(op.overloads))];
    if (std::ranges::count(op.constraints.overloadsLeftOut, overload.overload) > 0) continue;
    const CallOptions call = drawCallOptions(op, overload, config, rng);
    const std::optional<OperandStyle> style = drawStyle(op, overload, call, config, rng);
    try {
      if (style)
        return Graph(Sampler(op.constraints, overload, call, *style,
                             drawElementBudget(call, config, rng), rng)
                         .draw());
    } catch (const BadInput&) {
      continue;  // The draws do not go together, as half floats and a complex operand do not.
    }
  }
  return std::nullopt;
}

std::optional<Graph> generateGenericCall(const GeneratorConfig& config, Rng& rng) {
  constexpr int kTries = 200;
  const bool isTiled = config.capabilities.genericCalls && rng.chance(kTiledChance);
  for (int tries = 0; isTiled && tries < kTries; ++tries) {
    if (std::optional<Graph> graph = generateTiledCall(config, rng)) return graph;
  }
  for (int tries = 0; tries < kTries; ++tries) {
    const bool isSequence = config.capabilities.compiles && rng.chance(kSequenceChance);
    std::optional<Graph> graph =
        isSequence ? generateSequence(config, rng)
                   : generateGenericCall(config.drawGenericOperator(rng), config, rng);
    if (graph && config.admits(*graph)) return graph;
  }
  return std::nullopt;
}

}  // namespace opdrift
