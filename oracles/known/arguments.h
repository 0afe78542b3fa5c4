// What a condition can ask of a call's attributes. An operator of our own and the generic one of
// that name share their entries, so the names of both are allowed.
#pragma once

#include "oracles/known/properties.h"

namespace opdrift {

// args.padding
Expression attributeOf(const OpDef& op, const std::string& name);
// changed('padding')
Expression isChanged(const OpDef& op, const std::string& name);

}  // namespace opdrift
