// Edits that keep a program's references in order.
#pragma once

#include "core/ir/program.h"

namespace opdrift {

// Only the statements marked in `keep`, which must include all that they refer to.
Program keepOnly(Program program, const std::vector<bool>& keep);
Program withoutUnusedInputs(Program program);
// One statement and all that it depends on.
Program keepAncestors(Program program, ValueId id);

bool hasGenericCall(const Program& program);
std::string unusedName(const Program& program);
// Contiguous, with ordinary values that all differ.
Input plainInput(TensorType type);

// The dtype of the first input.
DType mainDType(const Program& program);

// Gives this dtype to every tensor that has the main one.
void convert(Program& program, DType dtype);

// Gives a tensor another shape, and drops the parts of its contents that no longer fit.
void resize(Input& input, Shape shape);

}  // namespace opdrift
