#include "core/graph/generic_call.h"

#include <algorithm>

#include "core/ir/print.h"
#include "core/ops/generic/operators.h"

namespace opdrift {
namespace {

const ArgumentSchema& argumentNamed(const Overload& overload, std::string_view name) {
  if (const ArgumentSchema* argument = overload.find(name)) return *argument;
  for (const Overload& other : findGenericOperator(overload.name)->overloads)
    require(other.find(name) == nullptr, kGenericPrefix, overload.fullName(), " has no argument ",
            quote(name), "; the overload ", kGenericPrefix, other.fullName(), " has");
  std::vector<std::string> names(overload.arguments.size());
  std::ranges::transform(overload.arguments, names.begin(), &ArgumentSchema::name);
  refuse(kGenericPrefix, overload.fullName(), " has no argument ", quote(name), "; ",
         suggest(name, names));
}

template <class... Kinds>
bool isOneOf(const Literal& literal) {
  return (std::holds_alternative<Kinds>(literal) || ...);
}

// What the argument must be, if the literal is not that.
std::string_view mismatch(const ArgumentSchema& argument, const Literal& literal) {
  const auto* word = std::get_if<std::string>(&literal);
  if (word != nullptr && *word == "None") return argument.isOptional ? "" : "other than None";
  switch (argument.type) {
    case ArgumentType::integer:
      return isOneOf<Index>(literal) ? "" : "a whole number";
    case ArgumentType::real:
      return isOneOf<Index, double>(literal) ? "" : "a number";
    case ArgumentType::scalar:
      return isOneOf<Index, double, bool>(literal) ? "" : "a number";
    case ArgumentType::boolean:
      return isOneOf<bool>(literal) ? "" : "true or false";
    case ArgumentType::word:
      return word != nullptr ? "" : "a word";
    case ArgumentType::dtype:
      return word != nullptr && (findDType(*word) || !scalarTypeNameOf(*word).empty())
                 ? ""
                 : "a dtype such as f32";
    case ArgumentType::memoryFormat:
      return word != nullptr && std::ranges::count(kMemoryFormats, *word) > 0
                 ? ""
                 : "a memory format such as channels_last";
    case ArgumentType::integerList:
      return isOneOf<Shape>(literal) ? "" : "a list of whole numbers";
    case ArgumentType::booleanList:
      return isOneOf<Shape>(literal) ? "" : "a list of 0 and 1";
    case ArgumentType::realList:
    case ArgumentType::scalarList:
      return isOneOf<Shape, Values>(literal) ? "" : "a list of numbers";
    default:
      return argument.takesTensors() ? "an operand, between the parentheses" : "left out";
  }
}

void checkWrappers(const Binding& binding, Operands operands, std::size_t k) {
  const TensorType& type = operands[k].type;
  const std::vector<Wrapper>& wrappers = binding.wrappers;
  if (const auto inner = std::ranges::adjacent_find(wrappers, std::greater_equal());
      inner != wrappers.end())
    refuse(
        nameOf(inner[1]), " cannot wrap ", nameOf(*inner),
        "; from the inside out, an operand is wrapped in this order: ", join(kWrapperNames, ", "));
  const bool isComplex = !wrappers.empty() && wrappers[0] == Wrapper::complex;
  for (const Wrapper wrapper : wrappers) {
    const std::string_view name = nameOf(wrapper);
    const bool isSquare = type.rank() >= 2 && type.size(-1) == type.size(-2);
    if (wrapper == Wrapper::complex)
      require(type.dtype <= DType::f32 && operands[k + 1].type == type,
              "complex takes two tensors of one shape, both f32 or both f64");
    if (wrapper == Wrapper::hermitian || wrapper == Wrapper::positiveDefinite)
      require(isSquare && isFloat(type.dtype), name, " takes square matrices of floats");
    if (wrapper == Wrapper::tril || wrapper == Wrapper::triu || wrapper == Wrapper::csr)
      require(type.rank() >= 2, name, " takes matrices");
    require(wrapper != Wrapper::tiled ||
                (wrappers.size() == 1 && type.rank() == 1 && type.elements() > 0),
            "tiled takes a vector that is not empty, and goes with no other wrapper");
    if (isCast(wrapper)) {
      const bool isFloat8 = wrapper < Wrapper::uint16;
      require(wrappers.size() == 1 && isFloat(type.dtype) == isFloat8, name, " takes ",
              isFloat8 ? "floats" : "integers", ", and goes with no other wrapper");
    }
    require(wrapper != Wrapper::conj || isComplex, "conj takes a complex operand");
    require(wrapper != Wrapper::sorted || !isComplex, "sorted takes a real operand");
    require(wrapper != Wrapper::neg || isFloat(type.dtype), "neg takes floats");
  }
}

void checkBindings(const Node& node, const Overload& overload, Operands operands) {
  require(!operands.empty(),
          "a call needs an operand. An operator that makes a tensor takes dtype=x");
  require(node.bindings.size() == operands.size(), "each operand must be an argument");
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const Binding& binding = node.bindings[k];
    const bool isComplex = !binding.wrappers.empty() && binding.wrappers[0] == Wrapper::complex;
    require(isComplex == (k + 1 < operands.size() && node.bindings[k + 1].isImaginary) &&
                !node.bindings[0].isImaginary,
            "a complex operand has two parts");
    const ArgumentSchema& argument = argumentNamed(overload, binding.argument);
    require(argument.takesTensors() ||
                (argument.type == ArgumentType::dtype && binding.wrappers.empty()),
            binding.argument, " is no tensor, so it goes after the ')'");
    require(
        argument.isTensorList() == (binding.position >= 0), binding.argument,
        argument.isTensorList() ? " is a list, as in [x, x2]" : " is one tensor, and not a list");
    const bool continues = k > 0 && node.bindings[k - 1].argument == binding.argument;
    require(argument.type != ArgumentType::tensorList || binding.isImaginary ||
                binding.position == (continues ? node.bindings[k - 1].position + 1 : 0),
            binding.argument, " cannot hold None");
    checkWrappers(binding, operands, k);
  }
}

void checkArguments(const Node& node, const Overload& overload) {
  const auto isOperand = [&](const std::string& name) {
    return std::ranges::count(node.bindings, name, &Binding::argument) > 0;
  };
  for (const Attribute& attribute : node.attributes) {
    const std::string_view wanted =
        mismatch(argumentNamed(overload, attribute.name), attribute.value);
    if (!wanted.empty())
      refuse(attribute.name, " must be ", wanted, ", not ", quote(print(attribute.value)));
    require(!isOperand(attribute.name), quote(attribute.name), " is given twice; keep one");
  }
  for (const ArgumentSchema& argument : overload.arguments) {
    if (!argument.isRequired() || argument.isTensorList() || argument.type == ArgumentType::device)
      continue;
    require(isOperand(argument.name) ||
                std::ranges::count(node.attributes, argument.name, &Attribute::name) > 0,
            node.op, " needs the argument ", argument.name);
  }
}

void checkCallOptions(const Node& node, const GenericOperator& op, const Overload& overload,
                      Operands operands) {
  const CallOptions& call = node.callOptions;
  require(
      call ==
          CallOptions{
              .via = call.via, .layout = call.layout, .threads = call.threads, .check = call.check},
      "a generic call takes only via=, layout=, threads= and check=");
  // A defining property is about the operands as they were.
  const bool mayBeInPlace = overload.inPlace && op.constraints.property.empty();
  require(call.via == CallVariant::plain || (call.via == CallVariant::out && overload.out) ||
              (call.via == CallVariant::inPlace && mayBeInPlace),
          node.op, " cannot be called via=", kCallVariantNames[static_cast<std::size_t>(call.via)]);
  require(call.via == CallVariant::plain || call.check == CrossCheck::none,
          "give via= or check=, and not both");
  require(call.check == CrossCheck::none || !hasWrapper(node, Wrapper::tiled),
          "a call with a tiled operand takes no check=");
  require(call.layout == Layout{} || call.via == CallVariant::out, "layout= needs via=out");
  require(std::ranges::count(genericOutLayouts(), call.layout) > 0,
          "here layout= is permuted(1,0), which reverses all axes, or sliced(1,2,0), which leaves "
          "gaps along the last");
  for (std::size_t k = 0; k < operands.size(); ++k) {
    require(operands[k].input == nullptr || operands[k].input->contents.layout.expanded.empty() ||
                !isWritten(node, op, overload, k),
            "the call writes to ", node.bindings[k].argument, ", so that cannot be expanded");
  }
  if (!call.checksDerivative()) return;
  require(std::ranges::any_of(operands, &Operand::needsGrad),
          "a derivative needs an operand marked 'grad'");
  for (std::size_t k = 0; k < operands.size(); ++k) {
    require(!operands[k].needsGrad || (operands[k].type.dtype == DType::f64 &&
                                       std::ranges::none_of(node.bindings[k].wrappers, isCast)),
            "a derivative is checked against finite differences, so its operands must be f64, with "
            "no cast");
  }
}

}  // namespace

bool isWritten(const Node& node, const GenericOperator& op, const Overload& overload,
               std::size_t operand) {
  const ArgumentSchema* argument = overload.find(node.bindings[operand].argument);
  return argument->isWritten ||
         (node.callOptions.via == CallVariant::inPlace && argument == overload.arguments.data()) ||
         (op.constraints.has(Trait::mutates) && argument->name.starts_with("running_"));
}

Graph::Value checkGenericCall(const Node& node, Operands operands) {
  const auto found = findOverload(node.op);
  checkBindings(node, found.second, operands);
  checkArguments(node, found.second);
  checkCallOptions(node, found.first, found.second, operands);
  const OpDef& op = found.first.definition;
  const auto firstFloat =
      std::ranges::find_if(operands, [](const Operand& each) { return isFloat(each.type.dtype); });
  std::unique_ptr<BoundOp> boundOp = op.make();
  boundOp->definition = &op;
  const DType dtype = boundOp->dtype =
      (firstFloat != operands.end() ? *firstFloat : operands[0]).type.dtype;
  return {
      .type = {dtype, {2, 2}}, .op = &op, .boundOp = std::move(boundOp), .overload = &found.second};
}

GenericCalls genericCallsOf(const Graph& graph) {
  GenericCalls calls;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].isGeneric()) calls.nodes.push_back(id);
  }
  for (const ValueId id : calls.nodes) {
    for (const ValueId operand : graph.operandIds(id)) {
      if (graph[operand].isGeneric() ||
          (calls.isSequence() && std::ranges::count(calls.inputs, operand) > 0))
        continue;
      if (graph[operand].needsGrad) calls.varied.push_back(calls.inputs.size());
      calls.inputs.push_back(operand);
    }
  }
  if (calls.varied.empty()) calls.varied = {0};
  return calls;
}

void checkInSequence(const Node& node, const Overload& overload, Operands operands) {
  constexpr std::string_view kWhere = "in a program with several generic calls, ";
  require(overload.returns == std::vector{ArgumentType::tensor}, kWhere,
          "each must return one tensor, and ", node.op, " does not");
  require(node.callOptions.check == CrossCheck::none && node.callOptions.via != CallVariant::out,
          kWhere, "none takes check= or via=out");
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const Input* input = operands[k].input;
    require(node.bindings[k].wrappers.empty() && node.bindings[k].argument != "dtype" &&
                (input == nullptr || input->contents.layout.expanded.empty()),
            kWhere, "no operand is wrapped, expanded or given as a dtype");
  }
}

bool hasTiledOperand(const Graph& graph) {
  return std::ranges::any_of(graph.program(), [](const Statement& statement) {
    return statement.node() != nullptr && hasWrapper(*statement.node(), Wrapper::tiled);
  });
}

bool needsCuda(const Graph& graph) {
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].isGeneric() && graph[id].op->generic->needsCuda()) return true;
  }
  return false;
}

bool hasWrapper(const Node& node, Wrapper wrapper) {
  return std::ranges::any_of(node.bindings, [&](const Binding& binding) {
    return std::ranges::count(binding.wrappers, wrapper) > 0;
  });
}

}  // namespace opdrift
