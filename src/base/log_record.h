#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// Lines of the log with named fields, for programs to read.
namespace dsec {

enum class LogLevel : uint8_t { debug, info, warning, error };
constexpr auto names_of(LogLevel /*tag*/) {
  return std::to_array<std::string_view>({"debug", "info", "warning", "error"});
}

struct LogField {
  std::string_view name;
  std::string value;  // any bytes; left out if there are none
  bool is_number = false;
};

// Before any thread starts. Until then it is text, from `info` up.
void configure_log(LogLevel least, bool as_json);
bool is_logged(LogLevel level);

void log_record(LogLevel level, std::string_view message, std::span<const LogField> fields);

}  // namespace dsec
