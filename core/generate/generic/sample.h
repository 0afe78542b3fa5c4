// Draws a generic call from its schema and its constraints.
#pragma once

#include "core/generate/config.h"

namespace opdrift {

// Nothing if several tries give no call that suits the selected dtypes.
std::optional<Graph> generateGenericCall(const GenericOperator& op, const GeneratorConfig& config,
                                         Rng& rng);
// Of any selected generic operator. Nothing if none suits the selected dtypes.
std::optional<Graph> generateGenericCall(const GeneratorConfig& config, Rng& rng);

}  // namespace opdrift
