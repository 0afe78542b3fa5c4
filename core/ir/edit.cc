#include "core/ir/edit.h"

#include <algorithm>

#include "core/base/text.h"

namespace opdrift {

Program keepOnly(Program program, const std::vector<bool>& keep) {
  Program kept;
  std::vector<ValueId> moved(program.size());
  for (std::size_t id = 0; id < program.size(); ++id) {
    if (!keep[id]) continue;
    moved[id] = static_cast<ValueId>(kept.size());
    if (Node* node = kept.emplace_back(std::move(program[id])).node()) {
      for (ValueId& operand : node->operands) operand = moved[operand];
    }
  }
  return kept;
}

Program withoutUnusedInputs(Program program) {
  std::vector<bool> keep(program.size());
  for (std::size_t id = 0; id < program.size(); ++id) {
    if (const Node* node = program[id].node()) {
      keep[id] = true;
      for (const ValueId operand : node->operands) keep[operand] = true;
    }
  }
  return keepOnly(std::move(program), keep);
}

Program keepAncestors(Program program, ValueId id) {
  std::vector<bool> keep(program.size());
  for (keep[id] = true; id >= 0; --id) {
    const Node* node = program[id].node();
    if (!keep[id] || node == nullptr) continue;
    for (const ValueId operand : node->operands) keep[operand] = true;
  }
  return keepOnly(std::move(program), keep);
}

bool hasGenericCall(const Program& program) {
  return std::ranges::any_of(program, [](const Statement& statement) {
    return statement.node() != nullptr && statement.node()->isGeneric();
  });
}

std::string unusedName(const Program& program) {
  for (std::size_t number = program.size();; ++number) {
    std::string name = strCat('v', number);
    if (std::ranges::count(program, name, &Statement::name) == 0) return name;
  }
}

Input plainInput(TensorType type) {
  const Fill fill = isFloat(type.dtype)
                        ? Fill{FillKind::uniform, {-2, 2}, 1}
                        : Fill{FillKind::integers, {0, std::min(9.0, info(type.dtype).largest)}, 1};
  return {std::move(type), {fill}};
}

DType mainDType(const Program& program) { return program.front().input()->type.dtype; }

void convert(Program& program, DType dtype) {
  const DType from = mainDType(program);
  for (Statement& statement : program) {
    Input* tensor = statement.cotangent ? &*statement.cotangent : statement.input();
    if (tensor == nullptr || tensor->type.dtype != from) continue;
    tensor->type.dtype = dtype;
    if (isFloat(from) || isFloat(dtype) || lowest(from) == 0) continue;
    // What goes wrong at one integer type's end goes wrong at another's.
    const auto move = [&](double& value) { value = value == lowest(from) ? lowest(dtype) : value; };
    std::ranges::for_each(tensor->contents.fill.arguments, move);
    for (Patch& patch : tensor->contents.patches) move(patch.value);
  }
}

void resize(Input& input, Shape shape) {
  Contents& contents = input.contents;
  if (shape.size() != input.type.shape.size()) contents.layout = {.offset = contents.layout.offset};
  input.type.shape = std::move(shape);
  const Index count = input.storedCount();
  if (count == 0) contents.patches.clear();
  for (Patch& patch : contents.patches) patch.position = std::min(patch.position, count - 1);
  if (contents.fill.kind != FillKind::values) return;
  Values& values = contents.fill.arguments;
  const Values old = values.empty() ? Values{0} : values;
  values.resize(count);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = old[i % old.size()];
}

}  // namespace opdrift
