#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>

#include "base/log_record.h"
#include "base/text.h"

namespace dsec {
namespace {

struct Log {
  spdlog::logger logger{"", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  bool is_json = false;
};

Log& the_log() {
  static Log log;
  return log;
}

spdlog::level::level_enum spdlog_level(LogLevel level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

std::string json_string(std::string_view text) {
  std::string out = "\"";
  while (!text.empty()) {
    const size_t valid = valid_utf8_prefix(text);
    for (const char& byte : text.substr(0, valid)) {
      if (static_cast<unsigned char>(byte) < ' ' || byte == '\x7f') {
        out += "\\u00" + to_hex({&byte, 1});
        continue;
      }
      if (byte == '"' || byte == '\\') out += '\\';
      out += byte;
    }
    if (valid < text.size()) out += "\\ufffd";
    text.remove_prefix(std::min(valid + 1, text.size()));
  }
  return out + '"';
}

std::string text_of(const LogField& field, bool as_json) {
  if (as_json) {
    return concat(",\"", field.name,
                  "\":", field.is_number ? field.value : json_string(field.value));
  }
  const bool is_plain = std::ranges::all_of(field.value, [](char byte) {
    return byte > ' ' && byte <= '~' && byte != '\'' && byte != '=';
  });
  return concat(" ", field.name, "=", is_plain ? field.value : quote(field.value));
}

}  // namespace

void configure_log(LogLevel least, bool as_json) {
  Log& log = the_log();
  log.logger.set_level(spdlog_level(least));
  log.is_json = as_json;
  if (as_json) {
    log.logger.set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})",
                           spdlog::pattern_time_type::utc);
  }
}

bool is_logged(LogLevel level) { return the_log().logger.should_log(spdlog_level(level)); }

void log_record(LogLevel level, std::string_view message, std::span<const LogField> fields) {
  Log& log = the_log();
  std::string line = log.is_json ? json_string(message) : std::string(message);
  for (const LogField& field : fields) {
    if (!field.value.empty()) line += text_of(field, log.is_json);
  }
  log.logger.log(spdlog_level(level), spdlog::string_view_t(line.data(), line.size()));
}

void log_info(std::string_view message) { log_record(LogLevel::info, message, {}); }
void log_warning(std::string_view message) { log_record(LogLevel::warning, message, {}); }
void log_error(std::string_view message) { log_record(LogLevel::error, message, {}); }

}  // namespace dsec
