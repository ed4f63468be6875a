#include "node/fncall/output_comparison.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"
#include "json/same_value.h"

namespace dsec::node {
namespace {

bool is_blank(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }

// Empty at the end.
std::string_view take_token(std::string_view& text) {
  const char* const start = std::ranges::find_if_not(text, is_blank);
  const char* const end = std::find_if(start, text.end(), is_blank);
  text = {end, text.end()};
  return {start, end};
}

bool is_integer(std::string_view token) {
  if (token.starts_with('-')) token.remove_prefix(1);
  return !token.empty() && token.find_first_not_of("0123456789") == std::string_view::npos;
}

std::optional<double> finite_number(std::string_view token) {
  double number = 0;
  const auto [end, error] = std::from_chars(token.begin(), token.end(), number);
  if (error != std::errc() || end != token.end() || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::string all_digits_of(double whole) {
  std::array<char, 320> digits{};
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), whole, std::chars_format::fixed, 0).ptr};
}

bool are_close(std::string_view given, std::string_view expected, double tolerance) {
  const std::optional<double> one = finite_number(given);
  const std::optional<double> other = finite_number(expected);
  if (!one || !other) return false;
  // Or a large count could be wrong by thousands. This allows only "-0".
  if (is_integer(given) && is_integer(expected)) return *one == 0 && *other == 0;
  // A double has too few digits to stand for a large integer.
  if (tolerance == 0 && *one != 0 && is_integer(given) != is_integer(expected))
    return *one == *other && all_digits_of(*one) == (is_integer(given) ? given : expected);
  const double difference = std::abs(*one - *other);
  return difference <= tolerance * std::max(1.0, std::abs(*other)) &&
         (difference < 0.5 || !is_integer(expected));
}

std::optional<std::string> compare_tokens(std::string_view output, std::string_view expected,
                                          const OutputRule& rule) {
  for (size_t number = 1;; ++number) {
    const std::string_view given = take_token(output);
    const std::string_view wanted = take_token(expected);
    if (given.empty() && wanted.empty()) return std::nullopt;
    if (given.empty()) return concat("the output ends before token ", number);
    if (given == wanted) continue;
    if (rule.compare == Compare::floats && are_close(given, wanted, rule.tolerance)) continue;
    return concat("token ", number, " is wrong: ", quote(given));
  }
}

}  // namespace

std::optional<std::string> find_difference(std::string_view output, std::string_view expected,
                                           const OutputRule& rule) {
  if (output == expected) return std::nullopt;
  if (rule.is_json) {
    const double tolerance = rule.compare == Compare::floats ? rule.tolerance : 0;
    const json::SameNumber same_number = [&](std::string_view given, std::string_view wanted) {
      return are_close(given, wanted, tolerance);
    };
    if (json::same_value(output, expected, same_number)) return std::nullopt;
    return output.empty() ? "the function did not return"
                          : "the function returned " + quote(output);
  }
  if (rule.compare != Compare::exact) return compare_tokens(output, expected, rule);
  return concat("byte ", std::ranges::mismatch(output, expected).in1 - output.begin() + 1,
                " is wrong or missing");
}

}  // namespace dsec::node
