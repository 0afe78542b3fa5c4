#pragma once

#include "fuzz/options.h"
#include "fuzz/report/case.h"

namespace opdrift {

// Runs a case's repro.py if a Python can, and says in a sentence what happened. Empty if the case
// is from a backend that these options lack. The script depends on that sentence, so the caller
// stores it and writes the case again.
std::string tryScript(const Case& record, const std::string& script, const Options& options);

}  // namespace opdrift
