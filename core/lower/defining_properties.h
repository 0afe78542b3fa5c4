// Where several results are right, such as the signs of eigenvectors or the indices of ties, only
// what they all have in common is compared. The operator's definition is checked too.
#pragma once

#include <map>

#include "core/lower/generic_call.h"
#include "core/ops/generic/schema.h"

namespace opdrift {

// Adds the call, and then what follows from its results. False, with nothing added, if the property
// of this name is not about this call.
bool addWithProperty(std::string_view property, const AtenCall& call, const Schema& schema,
                     const std::map<std::string_view, Shape>& shapes, LoweredCall& out);

TensorRef identityLike(TensorRef matrices, LoweredCall& out);

}  // namespace opdrift
