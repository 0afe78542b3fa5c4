#pragma once

#include "core/ops/generic/schema.h"

namespace opdrift::libtorch {

// Every ATen schema that the dispatcher holds. No kernel runs.
std::vector<Schema> readSchemas();

}  // namespace opdrift::libtorch
