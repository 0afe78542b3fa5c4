#pragma once

#include "core/generate/config.h"

namespace opdrift {

// Generic calls that take views of one or two inputs, and write through them.
std::optional<Graph> generateSequence(const GeneratorConfig& config, Rng& rng);

}  // namespace opdrift
