#include "api/native/query.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace dsec::api {

Failure bad_parameter(std::string_view name, std::string_view wanted, std::string_view given) {
  return invalid_request(
      concat("parameter ", quote(name), " must be ", wanted, ", not ", quote(given)));
}

Result<> Query::check_known(std::span<const std::string_view> names) const {
  for (const http::Parameter& parameter : parameters_) {
    if (std::ranges::find(names, parameter.name) == names.end()) {
      return invalid_request("unknown parameter " + quote(parameter.name));
    }
  }
  return {};
}

std::vector<std::string> Query::all(std::string_view name) const {
  std::vector<std::string> values;
  for (const http::Parameter& parameter : parameters_) {
    if (parameter.name == name) values.push_back(parameter.value);
  }
  return values;
}

Result<std::optional<std::string>> Query::text(std::string_view name) const {
  std::vector<std::string> values = all(name);
  if (values.size() > 1) return invalid_request(concat("parameter ", quote(name), " is repeated"));
  if (values.empty()) return std::nullopt;
  return std::move(values.front());
}

Result<std::string> Query::required(std::string_view name) const {
  DSEC_ASSIGN(std::optional<std::string> given, text(name));
  if (!given) return invalid_request(concat("parameter ", quote(name), " is required"));
  return std::move(*given);
}

Result<bool> Query::flag(std::string_view name) const {
  DSEC_ASSIGN(const std::optional<std::string> given, text(name));
  if (given && given != "true" && given != "false") {
    return bad_parameter(name, "true or false", *given);
  }
  return given == "true";
}

Result<std::optional<int64_t>> Query::whole_number(std::string_view name, int base) const {
  DSEC_ASSIGN(const std::optional<std::string> given, text(name));
  if (!given) return std::nullopt;
  const std::optional<int64_t> value = parse_number<int64_t>(*given, base);
  if (value.value_or(-1) < 0) {
    return bad_parameter(name, base == 8 ? "an octal number" : "a whole number", *given);
  }
  return value;
}

Result<std::optional<double>> Query::number(std::string_view name) const {
  DSEC_ASSIGN(const std::optional<std::string> given, text(name));
  if (!given) return std::nullopt;
  const std::string_view digits = *given;
  double value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc() || end != digits.end() || !std::isfinite(value)) {
    return bad_parameter(name, "a number", digits);
  }
  return value;
}

}  // namespace dsec::api
