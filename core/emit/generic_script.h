// What the Python and the C++ script of a generic call share.
#pragma once

#include "core/emit/script.h"
#include "core/lower/generic_call.h"

namespace opdrift {

// What comes before the call, which is written as any program that only has to run.
struct Setting {
  Setting(const Graph& whole, const Check& ofCall);

  Graph graph;
  Check check;
};

LoweredCall lowerForScript(const Graph& graph, CallStyle style, const Check& check);
// Where results follow from random numbers or strides, the call can only be held against itself.
CallStyle styleOfPlainWitness(const Graph& graph, const Check& check);

}  // namespace opdrift
