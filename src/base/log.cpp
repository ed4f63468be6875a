#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace dsec {
namespace {

void write_line(spdlog::level::level_enum level, std::string_view message) {
  static spdlog::logger logger("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.log(level, spdlog::string_view_t(message.data(), message.size()));
}

}  // namespace

void log_info(std::string_view message) { write_line(spdlog::level::info, message); }
void log_warning(std::string_view message) { write_line(spdlog::level::warn, message); }
void log_error(std::string_view message) { write_line(spdlog::level::err, message); }

}  // namespace dsec
