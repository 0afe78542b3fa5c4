// Moves attributes between a program's text and an operation's members.
#pragma once

#include "core/ops/registry.h"

namespace opdrift {

// Refuses unknown, missing and ill-typed attributes.
std::unique_ptr<BoundOp> bindAttributes(const OpDef& op, const Attributes& attributes);

// Returns the field that it set.
Field setAttribute(const OpDef& op, const Fields& fields, const Attribute& attribute);
Literal valueOf(const Field& field);
// For a float32 node, to which 0.1 can only mean the nearest float32.
void roundElements(BoundOp& boundOp);

// The attributes that are required or differ from their defaults.
Attributes attributesOf(const OpDef& op, BoundOp& boundOp);

// The axis counted from 0. A tensor with no axes is taken to have one, as in LibTorch.
int checkedAxis(std::string_view name, Index axis, int rank);

// Kernels differ on whether they round a scalar before they compare with it, so it must not matter.
void checkExact(std::string_view name, double value, DType dtype);

// Refuses a scalar that is not a finite number of this dtype.
void checkScalar(std::string_view name, double value, DType dtype);

}  // namespace opdrift
