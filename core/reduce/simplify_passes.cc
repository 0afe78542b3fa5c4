// Passes that make attributes, layouts, dtypes and values plainer.

#include <algorithm>

#include "core/ir/edit.h"
#include "core/reduce/passes.h"
#include "core/reduce/variants.h"

namespace opdrift {
namespace {

using opdrift::plainer;

std::vector<Index> plainer(Index number) {
  return {0, 1, 2, number / 2, number - (number > 0 ? 1 : -1)};
}

std::vector<Literal> plainer(const Literal& literal) {
  std::vector<Literal> literals;
  std::visit(
      [&]<class Value>(const Value& value) {
        if constexpr (std::is_same_v<Value, Index> || std::is_same_v<Value, double>) {
          for (const auto number : plainer(value)) literals.emplace_back(number);
        } else if constexpr (std::is_same_v<Value, Shape> || std::is_same_v<Value, Values>) {
          for (std::size_t i = 0; i < value.size(); ++i) {
            for (const auto number : plainer(value[i]))
              std::get<Value>(literals.emplace_back(value))[i] = number;
          }
        }
      },
      literal);
  return literals;
}

// An attribute such as ignore_index means something only together with a tensor's values.
void renameClass(Program& program, Index from, Index to) {
  const auto rename = [&](double& value) {
    if (value == static_cast<double>(from)) value = static_cast<double>(to);
  };
  for (Input* tensor : tensorsOf(program)) {
    if (isFloat(tensor->type.dtype)) continue;
    std::ranges::for_each(tensor->contents.fill.arguments, rename);
    for (Patch& patch : tensor->contents.patches) rename(patch.value);
  }
}

bool simplifyAttribute(const Program& original, ValueId id, std::size_t i, const Attempt& attempt) {
  Program without = original;
  Attributes& attributes = without[id].node()->attributes;
  attributes.erase(attributes.begin() + static_cast<Index>(i));
  if (attempt(std::move(without))) return true;
  const Literal& old = original[id].node()->attributes[i].value;
  return std::ranges::any_of(plainer(old), [&](const Literal& value) {
    Program program = original;
    program[id].node()->attributes[i].value = value;
    if (attempt(program)) return true;
    if (!std::holds_alternative<Index>(value)) return false;
    renameClass(program, std::get<Index>(old), std::get<Index>(value));
    return attempt(std::move(program));
  });
}

bool varyEachTensor(const Candidate& specimen, const Attempt& attempt,
                    std::vector<Input> (*variantsOf)(const Input&)) {
  Program program = specimen.graph.program();
  for (Input* tensor : tensorsOf(program)) {
    const Input original = *tensor;
    for (Input& variant : variantsOf(original)) {
      *tensor = std::move(variant);
      if (attempt(program)) return true;
    }
    *tensor = original;
  }
  return false;
}

}  // namespace

bool simplifyAttributes(const Candidate& specimen, const Attempt& attempt) {
  const Program& program = specimen.graph.program();
  for (ValueId id = 0; id < std::ssize(program); ++id) {
    const Node* node = program[id].node();
    for (std::size_t i = 0; node != nullptr && i < node->attributes.size(); ++i) {
      if (simplifyAttribute(program, id, i, attempt)) return true;
    }
  }
  return false;
}

bool simplifyCallOptions(const Candidate& specimen, const Attempt& attempt) {
  const Graph& graph = specimen.graph;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == nullptr || graph.callOptionsOf(id) == CallOptions{}) continue;
    const CallOptions& callOptions = graph.callOptionsOf(id);
    std::vector<CallOptions> ways{{},
                                  {.ask = callOptions.ask},
                                  {.within = callOptions.within},
                                  {.threads = callOptions.threads}};
    ways.emplace_back(callOptions).threads = 1;
    ways.emplace_back(callOptions).threads = 2;
    ways.emplace_back(callOptions).within = ControlFlow::nothing;
    ways.emplace_back(callOptions).ask = {};
    for (const CrossCheck check :
         {CrossCheck::reverse, CrossCheck::forward, CrossCheck::reverseOverReverse}) {
      if (callOptions.checksDerivative()) ways.emplace_back(callOptions).check = check;
    }
    for (const Layout& layout : simpleLayouts(graph[id].type.rank()))
      ways.emplace_back(callOptions).layout = layout;
    for (const Literal& shape : plainer(Literal(callOptions.wrongShape)))
      ways.emplace_back(callOptions).wrongShape = std::get<Shape>(shape);
    ways.emplace_back(callOptions).leadingZeroRows /= 2;
    for (const CallOptions& plain : ways) {
      Program program = graph.program();
      program[id].node()->callOptions = plain;
      if (attempt(std::move(program))) return true;
    }
  }
  return false;
}

bool simplifyLayouts(const Candidate& specimen, const Attempt& attempt) {
  return varyEachTensor(specimen, attempt, withPlainerLayouts);
}

// So that a report names mixed dtypes only if the fault needs them.
static bool unifyDTypes(const Candidate& specimen, const Attempt& attempt) {
  const Graph& graph = specimen.graph;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == nullptr || graph[id].op->roleOf(1) != Role::promoted) continue;
    for (const ValueId model : graph.operandIds(id)) {
      Program program = graph.program();
      for (const ValueId operand : graph.operandIds(id)) {
        if (Input* input = program[operand].input()) input->type.dtype = graph[model].type.dtype;
      }
      if (attempt(std::move(program))) return true;
    }
  }
  return false;
}

bool simplifyDType(const Candidate& specimen, const Attempt& attempt) {
  if (unifyDTypes(specimen, attempt)) return true;
  return std::ranges::any_of(std::array{DType::f32, DType::f64, DType::f16, DType::i64},
                             [&](DType dtype) {
                               Program program = specimen.graph.program();
                               convert(program, dtype);
                               return attempt(std::move(program));
                             });
}

bool simplifyValues(const Candidate& specimen, const Attempt& attempt) {
  return varyEachTensor(specimen, attempt, withPlainerValues);
}

}  // namespace opdrift
