#pragma once

#include "core/generate/config.h"

namespace opdrift {

// A program's text gives that program, or throws BadInput if it is damaged. Any other bytes drive
// the generator, and always give a valid program.
Graph decode(std::string_view bytes, const GeneratorConfig& config);

}  // namespace opdrift
