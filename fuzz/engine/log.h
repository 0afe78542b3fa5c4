// Messages on standard error.
#pragma once

#include <string_view>

namespace opdrift {

void logInfo(std::string_view message);
void logWarning(std::string_view message);
void logError(std::string_view message);

}  // namespace opdrift
