// What a condition can ask of a node's tensors: their types, layouts and classes of value.
#pragma once

#include "oracles/known/properties.h"

namespace opdrift {

// Such as weight.size. Throws BadInput, with the nearest valid name.
Expression tensorProperty(const std::string& tensor, std::string_view name);

Expression classesInAnyTensor();
Expression isAnyOperandStrided();

// classes(actual), which is to one number what `holds` is to a tensor.
Expression classesOf(Expression number);

// Whether this word is one of those in `holds`.
bool isValueClass(std::string_view word);

}  // namespace opdrift
