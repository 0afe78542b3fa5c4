#include "core/ops/call_builder.h"

#include <algorithm>

#include "core/ops/attributes.h"

namespace opdrift {
namespace {

// Integer tensors refuse a scalar that is a float.
Argument::Value argumentOf(const Literal& literal, DType dtype) {
  if (const auto* real = std::get_if<double>(&literal);
      real && !isFloat(dtype) && *real == std::floor(*real) && std::abs(*real) <= 0x1p63)
    return static_cast<Index>(*real);
  return std::visit([](const auto& value) { return Argument::Value(value); }, literal);
}

// The value of at::Reduction.
Index reductionCode(std::string_view name) { return name == "none" ? 0 : (name == "mean" ? 1 : 2); }

}  // namespace

CallBuilder::CallBuilder(const BoundOp& op, std::vector<TensorRef> operands, int firstFree,
                         Saved saved)
    : op_(op),
      fields_(const_cast<BoundOp&>(op).fields()),  // Only read.
      operands_(std::move(operands)),
      firstFree_(firstFree),
      saved_(std::move(saved)) {}

Argument::Value CallBuilder::valueNamed(std::string_view name) const {
  if (name == "self" || name == "input") return operands_[0];
  const std::vector<std::string_view>& names = op_.definition->operands;
  const std::size_t operand = std::ranges::find(names, name) - names.begin();
  if (operand < operands_.size()) return operands_[operand];
  const auto field = std::ranges::find(fields_, name, &Field::name);
  if (operand < names.size()) {
    // An attribute of an operand's name is a number that stands in for it. An invalid call may
    // have neither.
    const Values* number = field != fields_.end() ? std::get<Values*>(field->member) : nullptr;
    return number == nullptr || number->empty() ? Argument::Value()
                                                : argumentOf(number->front(), op_.dtype);
  }
  if (field != fields_.end()) return argumentOf(valueOf(*field), op_.dtype);
  if (name == "tensors") return TensorList{operands_};
  if (name == "input_sizes") return saved_.inputSizes;
  if (name == "grad_output") return saved_.gradOutput;
  if (name == "output") return saved_.output;
  if (name == "indices") return saved_.indices;
  throw std::logic_error(strCat(op_.definition->name, " has no operand or attribute ", name));
}

void CallBuilder::resolve(Arguments& arguments) const {
  for (Argument& argument : arguments) {
    if (const auto* from = std::get_if<From>(&argument.value))
      argument.value = valueNamed(from->name);
  }
}

TensorRef CallBuilder::operator()(AtenCall call, int results) {
  resolve(call.arguments);
  // Schemas use both names for it, and a backend should need only one.
  if (call.arguments[0].name == "input") call.arguments[0].name = "self";
  for (Argument& argument : call.arguments) {
    const auto* word = std::get_if<std::string>(&argument.value);
    if (word != nullptr && argument.name == "reduction") argument.value = reductionCode(*word);
  }
  entries_.push_back({std::move(call), {firstFree_}, results});
  firstFree_ += results;
  return entries_.back().result;
}

TensorRef CallBuilder::firstGradientOf(AtenCall call, int gradients) {
  call.arguments.emplace_back("output_mask", OutputMask{gradients});
  return (*this)(std::move(call), gradients);
}

AtenCall CallBuilder::completed(AtenCall call) const {
  if (call.name.empty()) call.name = op_.definition->name;
  if (!call.arguments.empty()) return call;
  call.arguments.reserve(op_.definition->operands.size() + fields_.size());
  for (const std::string_view name : op_.definition->operands)
    call.arguments.emplace_back(name, From{name});
  for (const Field& field : fields_) call.arguments.emplace_back(field.name, From{field.name});
  return call;
}

PythonCall CallBuilder::completed(PythonCall call) const {
  if (call.function.empty()) call.function = strCat("torch.", op_.definition->name);
  if (!call.positional.empty()) return call;
  for (const TensorRef operand : operands_) call.positional.emplace_back("", operand);
  for (const Attribute& given : attributesOf(*op_.definition, const_cast<BoundOp&>(op_))) {
    const std::string_view name = std::ranges::find(fields_, given.name, &Field::name)->name;
    call.keywords.emplace_back(name, From{name});
  }
  return call;
}

PythonCall CallBuilder::resolved(PythonCall call) const {
  resolve(call.positional);
  resolve(call.keywords);
  std::erase_if(call.keywords, [](const Argument& argument) {
    return std::holds_alternative<std::monostate>(argument.value);
  });
  return call;
}

bool CallBuilder::reads(TensorRef tensor) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return std::ranges::any_of(entry.call.arguments, [&](const Argument& argument) {
      const auto* given = std::get_if<TensorRef>(&argument.value);
      return given != nullptr && *given == tensor;
    });
  });
}

bool backwardReadsSaved(const BoundOp& op, Operands operands, const TensorType& result) {
  const CallBuilder::Saved saved{{0}, {1}, {2}};
  CallBuilder calls(op, std::vector(operands.size(), TensorRef{3}), 4, saved);
  op.lowerBackward(calls, operands, result);
  return calls.reads(saved.output) || calls.reads(saved.indices);
}

void BoundOp::lower(CallBuilder& calls) const { calls(calls.completed(definition->aten)); }

void BoundOp::lowerBackward(CallBuilder& calls, Operands /*operands*/,
                            const TensorType& /*result*/) const {
  calls(definition->backward);
}

std::optional<PythonCall> BoundOp::python(const CallBuilder& calls) const {
  return calls.completed(definition->python);
}

}  // namespace opdrift
