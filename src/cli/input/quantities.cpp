#include "cli/input/quantities.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "base/lower_case.h"
#include "base/text.h"

namespace dsec::cli {
namespace {

struct Term {
  double amount = 0;
  std::string unit;
};

// Takes a number and the letters after it off the front.
std::optional<Term> take_term(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  Term term;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), term.amount);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  text = trim(text.substr(digits.size()));
  for (; !text.empty() && std::isalpha(static_cast<unsigned char>(text[0])); text.remove_prefix(1))
    term.unit += text[0];
  text = trim(text);
  return term;
}

std::optional<double> seconds_in(const std::string& unit) {
  constexpr auto spellings = std::to_array<std::pair<std::string_view, double>>({
      {"ms msec millisecond milliseconds", 0.001},
      {"s sec secs second seconds", 1},
      {"m min mins minute minutes", 60},
      {"h hr hrs hour hours", 3600},
      {"d day days", 86'400},
      {"w week weeks", 604'800},
  });
  if (unit == "M") return std::nullopt;  // months, to systemd
  for (const auto& [names, seconds] : spellings) {
    if (std::ranges::count(split(names, ' '), lower_case(unit)) > 0) return seconds;
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> parse_size(std::string_view text, double bare_unit) {
  text = trim(text);
  const std::optional<Term> term = take_term(text);
  if (!term || !text.empty()) return std::nullopt;
  const std::string unit = lower_case(term->unit);
  if (unit.empty()) return term->amount * bare_unit;
  if (unit == "b") return term->amount;
  const size_t power = std::string_view("kmgtp").find(unit[0]);
  const std::string_view rest = std::string_view(unit).substr(1);
  if (power == std::string_view::npos) return std::nullopt;
  if (!rest.empty() && rest != "b" && rest != "i" && rest != "ib") return std::nullopt;
  return std::ldexp(term->amount, 10 * static_cast<int>(power + 1));
}

std::optional<double> parse_duration(std::string_view text, double bare_unit) {
  text = trim(text);
  std::optional<double> total;
  while (!text.empty()) {
    const std::optional<Term> term = take_term(text);
    if (!term) return std::nullopt;
    if (term->unit.empty() && !total && text.empty()) return term->amount * bare_unit;
    const std::optional<double> unit = seconds_in(term->unit);
    if (!unit) return std::nullopt;
    total = total.value_or(0) + (term->amount * *unit);
  }
  return total;
}

}  // namespace dsec::cli
