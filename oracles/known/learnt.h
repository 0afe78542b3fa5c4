#pragma once

#include "core/reduce/trigger.h"
#include "oracles/known/condition.h"

namespace opdrift {

// The nodes of this operator on which nothing is known that would keep the fault from showing. With
// `andAsLarge`, only those that are not much smaller than the reduced one.
Condition conditionOf(const Trigger& trigger, const OpDef& op, bool andAsLarge);

}  // namespace opdrift
