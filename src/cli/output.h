#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace dsec::cli {

// The exit codes that are not a command's own.
inline constexpr int exit_timed_out = 124;
inline constexpr int exit_failed = 125;

// Unbuffered. Waits on a descriptor that another program has left non-blocking.
Result<> write_out(int fd, std::string_view bytes);

// To standard output. Gives the exit code 0, to end a command with.
Result<int> print_line(std::string_view line);

// "dsec: MESSAGE" on standard error, as one line.
void report(std::string_view message);
void report_error(std::string_view message);

// `text` with control characters and bytes that are not UTF-8 as \xNN, fit for a terminal.
std::string escaped(std::string_view text);

// Aligned columns, with every cell escaped.
using Row = std::vector<std::string>;
Result<int> print_table(std::vector<Row> rows);

std::string with_decimals(double number, int decimals);
std::string count_text(int64_t count, std::string_view noun);
std::string size_text(int64_t bytes);
std::string age_text(double since_unix_seconds);

}  // namespace dsec::cli
