// report.html: one file that needs nothing else.
#pragma once

#include "fuzz/report/summary.h"

namespace opdrift {

std::string renderPage(const Summary& summary);

std::string_view pageTemplate();

}  // namespace opdrift
