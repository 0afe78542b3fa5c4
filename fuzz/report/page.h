// report.html: one file that needs nothing else.
#pragma once

#include "fuzz/report/summary.h"

namespace opdrift {

std::string renderPage(const Summary& summary);

}  // namespace opdrift
