#include "egress/policy/names.h"

#include <algorithm>
#include <chrono>

#include "base/lower_case.h"
#include "base/text.h"

namespace dsec::egress {
namespace {

constexpr std::string_view digits = "0123456789";

bool is_made_of(std::string_view text, std::string_view marks) {
  return !text.empty() && std::ranges::all_of(text, [&](char letter) {
    return (letter >= 'a' && letter <= 'z') || digits.contains(letter) || marks.contains(letter);
  });
}

// Takes one of `leads`, if there are any, and then `count` digits.
std::optional<unsigned> take_number(std::string_view& text, std::string_view leads, size_t count) {
  const size_t start = leads.empty() ? 0 : 1;
  if (text.size() < start + count || (start > 0 && !leads.contains(text[0]))) return std::nullopt;
  const std::optional<unsigned> number = parse_number<unsigned>(text.substr(start, count));
  if (number) text.remove_prefix(start + count);
  return number;
}

std::optional<double> parse_time_of_day(std::string_view text) {
  const unsigned hour = take_number(text, "T ", 2).value_or(99);
  const unsigned minute = take_number(text, ":", 2).value_or(99);
  const unsigned second = take_number(text, ":", 2).value_or(0);
  if (hour > 23 || minute > 59 || second > 60) return std::nullopt;
  double seconds = (hour * 3600) + (minute * 60) + second;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    for (double unit = 0.1; const auto digit = take_number(text, "", 1); unit /= 10)
      seconds += *digit * unit;
  }
  if (text.empty() || text == "Z") return seconds;
  const double sign = text[0] == '-' ? -1 : 1;
  const unsigned zone_hours = take_number(text, "+-", 2).value_or(99);
  const unsigned zone_minutes = take_number(text, text.starts_with(':') ? ":" : "", 2).value_or(0);
  if (!text.empty() || zone_hours > 23 || zone_minutes > 59) return std::nullopt;
  return seconds - (sign * ((zone_hours * 3600) + (zone_minutes * 60)));
}

}  // namespace

std::optional<std::string> plain_name(std::string_view text) {
  if (text.ends_with('.')) text.remove_suffix(1);
  if (text.empty() || text.size() > 253) return std::nullopt;
  std::string name = lower_case(text);
  const std::vector<std::string_view> labels = split(name, '.');
  for (const std::string_view label : labels) {
    if (label.size() > 63 || !is_made_of(label, "-_")) return std::nullopt;
  }
  // inet_aton, and so a proxy, takes 127.1 and 0x7f.0x1 for addresses.
  const std::string_view last = labels.back();
  if (last.find_first_not_of(digits) == std::string_view::npos || last.starts_with("0x"))
    return std::nullopt;
  return name;
}

Result<Domain> Domain::parse(std::string_view text) {
  const auto [host, rest] = split_port(text);
  const bool is_wildcard = host.starts_with("*.");
  const std::optional<std::string> name = plain_name(host.substr(is_wildcard ? 2 : 0));
  const std::optional<Ports> ports = rest ? Ports::parse(*rest) : std::nullopt;
  if (!name || ports.has_value() != rest.has_value()) {
    return invalid_request(concat(quote(text), " is not a domain such as example.org, ",
                                  "*.example.org or example.org:22",
                                  Ip::parse(host) ? "; an address goes in cidrs" : ""));
  }
  return Domain{(is_wildcard ? "." : "") + *name, ports};
}

bool Domain::matches(std::string_view plain, std::optional<uint16_t> port) const {
  if (port && !(ports ? ports->contains(*port) : is_web_port(*port))) return false;
  return name.starts_with('.') ? plain.ends_with(name) : plain == name;
}

Result<std::vector<Domain>> parse_domains(std::span<const std::string> texts) {
  std::vector<Domain> domains;
  for (const std::string& text : texts) {
    DSEC_ASSIGN(domains.emplace_back(), Domain::parse(text));
  }
  return domains;
}

bool any_matches(std::span<const Domain> domains, std::string_view plain,
                 std::optional<uint16_t> port) {
  return std::ranges::any_of(domains, [&](const Domain& one) { return one.matches(plain, port); });
}

std::optional<std::string> plain_package(Registry registry, std::string_view name) {
  std::string lower = lower_case(name);
  if (lower.size() > 256) return std::nullopt;
  if (registry == Registry::npm) {
    const bool is_scoped = lower.starts_with('@');
    const auto parts = split(std::string_view(lower).substr(is_scoped ? 1 : 0), '/');
    if (parts.size() != (is_scoped ? 2 : 1)) return std::nullopt;
    for (const std::string_view part : parts) {
      if (!is_made_of(part, "-._~") || part.starts_with('.')) return std::nullopt;
    }
    return lower;
  }
  if (!is_made_of(lower, "-._")) return std::nullopt;
  std::string plain;
  for (const char letter : lower) {
    const bool is_mark = std::string_view("-._").contains(letter);
    if (!is_mark || !plain.ends_with('-')) plain += is_mark ? '-' : letter;
  }
  if (plain.starts_with('-') || plain.ends_with('-')) return std::nullopt;
  return plain;
}

std::optional<double> parse_time(std::string_view text) {
  const std::optional<unsigned> year = take_number(text, "", 4);
  const std::chrono::month month(take_number(text, "-", 2).value_or(0));
  const std::chrono::day day(take_number(text, "-", 2).value_or(0));
  const auto date = std::chrono::year(static_cast<int>(year.value_or(0))) / month / day;
  const std::optional<double> seconds = text.empty() ? 0.0 : parse_time_of_day(text);
  if (!year || !date.ok() || !seconds) return std::nullopt;
  return std::chrono::duration<double>(std::chrono::sys_days(date).time_since_epoch()).count() +
         *seconds;
}

}  // namespace dsec::egress
