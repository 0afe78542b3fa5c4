// Makes one finding of what several backends got wrong in the same way.
#pragma once

#include "oracles/finding.h"
#include "oracles/run.h"

namespace opdrift {

// A fault that backends share, and that is equally known on them, goes under the first of them.
// Each finding also gets what the other runs say of it. New ones come first.
std::vector<Finding> merged(std::vector<Finding> findings, Runs runs);

}  // namespace opdrift
