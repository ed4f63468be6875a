#include "cli/output.h"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <array>

#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/colour.h"

namespace dsec::cli {
namespace {

// The length of the control character that valid UTF-8 starts with, or 0.
size_t control_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x20 || lead == 0x7F) return 1;
  return lead == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0 ? 2 : 0;
}

size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

void write_report(const std::string& start, std::string_view message) {
  // A status line may be there.
  const std::string_view erase = takes_escapes(STDERR_FILENO) ? erase_rest_of_line : "";
  best_effort(write_out(STDERR_FILENO, concat(erase, start, " ", escaped(message), "\n")));
}

}  // namespace

Result<> write_out(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto written = DSEC_SYS("write the output", write(fd, bytes.data(), bytes.size()));
    if (failed_with(written, EAGAIN)) {
      pollfd writable = {.fd = fd, .events = POLLOUT};
      DSEC_TRY(DSEC_SYS("poll", poll(&writable, 1, -1)));
    } else {
      DSEC_TRY(written);
      bytes.remove_prefix(*written);
    }
  }
  return {};
}

Result<int> print_line(std::string_view line) {
  DSEC_TRY(write_out(STDOUT_FILENO, concat(line, "\n")));
  return 0;
}

void report(std::string_view message) {
  const bool is_warning = message.starts_with("warning: ");
  write_report(is_warning ? painted(STDERR_FILENO, Colour::yellow, "dsec:") : "dsec:", message);
}

void report_error(std::string_view message) {
  write_report(painted(STDERR_FILENO, Colour::red, "dsec:"), message);
}

std::string escaped(std::string_view text) {
  std::string out;
  auto escape = [&](std::string_view bytes) {
    for (const char& byte : bytes) out += "\\x" + to_hex({&byte, 1});
  };
  while (!text.empty()) {
    std::string_view valid = text.substr(0, valid_utf8_prefix(text));
    const std::string_view invalid = text.substr(valid.size(), 1);
    text.remove_prefix(valid.size() + invalid.size());
    while (!valid.empty()) {
      const size_t control = control_length(valid);
      control > 0 ? escape(valid.substr(0, control)) : out.push_back(valid[0]);
      valid.remove_prefix(std::max<size_t>(control, 1));
    }
    escape(invalid);
  }
  return out;
}

Result<int> print_table(std::vector<Row> rows) {
  constexpr size_t gap = 2;
  std::vector<size_t> widths;
  for (Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = escaped(row[column]);
      widths[column] = std::max(widths[column], width_of(row[column]));
    }
  }
  std::vector<std::string> lines;
  for (const Row& row : rows) {
    std::string& line = lines.emplace_back();
    for (size_t column = 0; column < row.size(); ++column) {
      line.append(row[column]).append(widths[column] + gap - width_of(row[column]), ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return print_line(join(lines, "\n"));
}

std::string with_decimals(double number, int decimals) {
  return fmt::format("{:.{}f}", number, decimals);
}

std::string count_text(int64_t count, std::string_view noun) {
  return concat(count, " ", noun, count == 1 ? "" : "s");
}

std::string size_text(int64_t bytes) {
  constexpr std::array units = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= KiB && unit + 1 < units.size(); ++unit) amount /= KiB;
  return concat(with_decimals(amount, unit == 0 ? 0 : 1), " ", units[unit]);
}

std::string age_text(double since_unix_seconds) {
  using namespace std::chrono_literals;
  const std::chrono::duration<double> age(std::max(0.0, unix_seconds() - since_unix_seconds));
  auto count = [&](auto unit) { return static_cast<int64_t>(age / unit); };
  if (age < 2min) return concat(count(1s), "s");
  if (age < 2h) return concat(count(1min), "m");
  return age < 48h ? concat(count(1h), "h") : concat(count(24h), "d");
}

}  // namespace dsec::cli
