// Reads the text format, which docs/format.md describes.
#pragma once

#include "core/ir/program.h"

namespace opdrift {

// Checks the syntax and the limits on size. Throws BadInput, naming the line.
Program parse(std::string_view bytes);
// For text that we wrote ourselves. A step of training spells out every parameter.
Program parseAnySize(std::string_view bytes);

}  // namespace opdrift
