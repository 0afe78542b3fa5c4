#include "core/ops/spelling.h"

#include "core/ir/scanner.h"
#include "core/ops/attributes.h"
#include "core/ops/support/python.h"

namespace opdrift {
namespace {

using Argument = AtenCall::Argument;

Fields fieldsOf(const BoundOp& boundOp) {
  return const_cast<BoundOp&>(boundOp).fields();  // Only read.
}

// Integer tensors refuse a scalar that is a float.
Argument argumentOf(const Literal& literal, DType dtype) {
  if (const auto* real = std::get_if<double>(&literal);
      real && !isFloat(dtype) && *real == std::floor(*real) && std::abs(*real) <= 0x1p63)
    return static_cast<Index>(*real);
  return std::visit([](const auto& value) { return Argument(value); }, literal);
}

Argument attribute(std::string_view word, const BoundOp& boundOp, bool forAten) {
  const bool optional = word.ends_with('?');
  word.remove_suffix(optional ? 1 : 0);
  const Fields fields = fieldsOf(boundOp);
  const auto field = std::ranges::find(fields, word, &Field::name);
  if (field == fields.end())
    throw std::logic_error(strCat("a spelling names no attribute: ", word));
  const Literal value = valueOf(*field);
  if (optional && (value == Literal(Shape{}) || value == Literal(std::string()))) return {};
  if (forAten && word == "reduction") {
    const auto& name = std::get<std::string>(value);
    return Index{name == "none" ? 0 : 2 - (name == "mean" ? 1 : 0)};
  }
  return argumentOf(value, boundOp.dtype);
}

Argument argumentOf(std::string_view word, const BoundOp& boundOp, int operands,
                    const TensorType* self, bool forAten) {
  using Tensor = AtenCall::Tensor;
  if (word[0] >= '0' && word[0] <= '9')
    return word[0] - '0' < operands ? Tensor{word[0] - '0'} : Argument{};
  if (word[0] == '#') return argumentOf(Scanner(word.substr(1)).literal(), DType::f64);
  if (word[0] == '$')
    return Tensor{Tensor::kFirstStep + word[1] - '0', word.size() > 2 ? word[3] - '0' : 0};
  if (word == "mask2" || word == "mask3") return AtenCall::Mask{word[4] - '0'};
  if (word == "[]") return AtenCall::Tensors{0, 0};
  if (word[0] == '[' && word[3] == '/')
    return AtenCall::Tensors{Tensor::kFirstStep + word[2] - '0', 1,
                             std::stoi(std::string(word.substr(4)))};
  if (word[0] == '[')
    return AtenCall::Tensors{Tensor::kFirstStep + word[2] - '0',
                             word[3] == ':' ? word[4] - '0' : 1};
  if (word == "*") return AtenCall::Tensors{0, operands};
  if (word == "g") return Tensor{Tensor::kCotangent};
  if (word == "y") return Tensor{Tensor::kResult};
  if (word == "indices") return Tensor{Tensor::kIndices};
  if (word == "@shape") return self->shape;
  if (word == "@dtype") return boundOp.dtype;
  if (word[0] == '@') return findDType(word.substr(1)).value();
  if (word == "None") return {};
  if (word == "true" || word == "false") return word == "true";
  return attribute(word, boundOp, forAten);
}

void addArguments(AtenCall& call, std::span<const std::string_view> words, const BoundOp& boundOp,
                  int operands, const TensorType* self, bool forAten) {
  for (std::string_view word : words) {
    if (const std::size_t equals = word.find('='); equals != std::string_view::npos) {
      call.keywords.emplace_back(word.substr(0, equals));
      word.remove_prefix(equals + 1);
    }
    call.arguments.push_back(argumentOf(word, boundOp, operands, self, forAten));
  }
}

}  // namespace

AtenCall spell(std::string_view spelling, const BoundOp& boundOp, int operands,
               const TensorType* self) {
  if (const std::size_t last = spelling.rfind(';'); last != std::string_view::npos) {
    AtenCall call = spell(trim(spelling.substr(last + 1)), boundOp, operands, self);
    for (const std::string_view step : split(spelling.substr(0, last), ';'))
      call.steps.push_back(spell(trim(step), boundOp, operands, self));
    return call;
  }
  const bool isMethod = spelling.starts_with('.');
  const std::vector<std::string_view> words = split(spelling.substr(isMethod ? 1 : 0), ' ');
  const std::vector<std::string_view> name = split(words[0], '.');
  AtenCall call{.name = std::string(name[0]),
                .overload = std::string(name.size() > 1 ? name[1] : ""),
                .isMethod = isMethod};
  addArguments(call, std::span(words).subspan(1), boundOp, operands, self, true);
  if (words.size() > 1) return call;
  for (int k = 0; k < boundOp.definition->maxOperands(); ++k)
    call.arguments.push_back(k < operands ? AtenCall::Tensor{k} : Argument{});
  for (const Field& field : fieldsOf(boundOp))
    call.arguments.push_back(attribute(field.name, boundOp, true));
  return call;
}

AtenCall callOf(const Node& node, const BoundOp& boundOp) {
  AtenCall call = boundOp.aten(static_cast<int>(node.operands.size()));
  if (!node.callOptions.isInPlace()) return call;
  // These two name their in-place overloads in another way.
  if (call.name == "floor_divide") call.overload = "Tensor";
  if (call.name == "pow") call.overload = call.overload == "Tensor_Scalar" ? "Scalar" : "Tensor";
  call.name += '_';
  call.isMethod = boundOp.definition->family != "activation";
  return call;
}

bool readsSaved(const AtenCall& call) {
  return std::ranges::any_of(call.arguments, [](const Argument& argument) {
    const auto* tensor = std::get_if<AtenCall::Tensor>(&argument);
    return tensor != nullptr && tensor->operand < AtenCall::Tensor::kCotangent;
  });
}

Shape paddingForRows(int rank, Index rows) {
  Shape padding(2 * rank);
  padding.end()[-2] = rows;
  return padding;
}

std::vector<std::string> pythonArguments(const AtenCall& call, const NameOf& nameOf) {
  const auto text = [&]<class Value>(const Value& value) -> std::string {
    if constexpr (std::is_same_v<Value, std::monostate>) {
      return "None";
    } else if constexpr (std::is_same_v<Value, AtenCall::Tensor>) {
      return nameOf(value.operand) + (value.result > 0 ? strCat('[', value.result, ']') : "");
    } else if constexpr (std::is_same_v<Value, AtenCall::Mask>) {
      return value.gradients == 2 ? "[True, False]" : "[True, False, False]";
    } else if constexpr (std::is_same_v<Value, AtenCall::Tensors>) {
      std::vector<std::string> names(value.count);
      for (int k = 0; k < value.count; ++k) names[k] = nameOf(value.first + k);
      if (value.parts > 1)
        return strCat(names[0], ".as_strided([", names[0], ".numel()], [1]).tensor_split(",
                      value.parts, ')');
      return strCat('[', join(names, ", "), ']');
    } else if constexpr (std::is_same_v<Value, DType>) {
      return strCat("torch.", info(value).torchName);
    } else {
      return toPython(value);
    }
  };
  std::vector<std::string> arguments;
  const std::size_t positional = call.arguments.size() - call.keywords.size();
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const std::string value = std::visit(text, call.arguments[i]);
    if (i < positional) {
      arguments.push_back(value);
    } else if (value != "None") {
      arguments.push_back(strCat(call.keywords[i - positional], '=', value));
    }
  }
  return arguments;
}

AtenCall BoundOp::aten(int operands) const {
  return spell(definition->aten.empty() ? definition->name : std::string_view(definition->aten),
               *this, operands);
}

AtenCall BoundOp::atenBackward(Operands operands, const TensorType& /*result*/) const {
  return spell(definition->backward, *this, static_cast<int>(operands.size()), &operands[0].type);
}

std::string BoundOp::python(std::span<const std::string> operands) const {
  const std::vector<std::string_view> words = split(definition->python, ' ');
  const int count = static_cast<int>(operands.size());
  AtenCall call;
  addArguments(call, std::span(words).subspan(1), *this, count, nullptr, false);
  if (words.size() == 1) {
    for (int k = 0; k < count; ++k) call.arguments.emplace_back(AtenCall::Tensor{k});
    for (const Attribute& given : attributesOf(*definition, const_cast<BoundOp&>(*this))) {
      call.keywords.push_back(given.name);
      call.arguments.push_back(argumentOf(given.value, dtype));
    }
  }
  const std::vector<std::string> arguments =
      pythonArguments(call, [&](int k) { return operands[k]; });
  if (words[0].starts_with('.'))
    return strCat(arguments[0], words[0], '(', join(std::span(arguments).subspan(1), ", "), ')');
  return strCat(words[0].empty() ? strCat("torch.", definition->name) : strCat(words[0]), '(',
                join(arguments, ", "), ')');
}

}  // namespace opdrift
