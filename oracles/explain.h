// A finding in words, to fit one screen.
#pragma once

#include "oracles/known/issues.h"

namespace opdrift {

// Such as "the gradient of x0".
std::string describePart(const Finding& finding, const Graph& graph);
// Such as "cuda is wrong; cpu is right".
// What the wrong tensor was held against.
std::string_view describeWitness(const Finding& finding);
std::string describeSides(const Finding& finding);
// Rounded for reading.
std::string roughly(double value);

// Without the program.
std::string explain(const Finding& finding, const Graph& graph, const KnownIssue* issue = nullptr);

}  // namespace opdrift
