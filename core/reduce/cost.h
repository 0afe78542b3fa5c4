// How far from plain the parts of a program are. Reduction takes only steps that lower this.
#pragma once

#include "core/ir/program.h"

namespace opdrift {

double costOf(const Literal& literal);
double costOf(const Layout& layout);
double costOf(const Contents& contents);

}  // namespace opdrift
