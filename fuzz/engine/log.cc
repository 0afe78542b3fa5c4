#include "fuzz/engine/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

namespace opdrift {
namespace {

void log(spdlog::level::level_enum level, std::string_view message) {
  // Never destroyed: the closing summary is written while the process exits.
  static spdlog::logger* const logger = [] {
    auto* made =
        new spdlog::logger("opdrift", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
    made->set_pattern("%n: %^%l%$: %v");
    return made;
  }();
  logger->log(level, spdlog::string_view_t(message.data(), message.size()));
}

}  // namespace

void logInfo(std::string_view message) { log(spdlog::level::info, message); }
void logWarning(std::string_view message) { log(spdlog::level::warn, message); }
void logError(std::string_view message) { log(spdlog::level::err, message); }

}  // namespace opdrift
