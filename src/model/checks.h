#pragma once

#include <climits>

#include "base/text.h"
#include "model/validate.h"

// The parts that validations are made of.
namespace dsec::checks {

inline constexpr double longest_seconds = 366.0 * 24 * 3600;
inline constexpr size_t longest_argument = (128 * KiB) - 1;  // the kernel's limit

Result<> in_range(std::string_view field, auto value, decltype(value) low, decltype(value) high) {
  if (value >= low && value <= high) return {};
  return invalid_request(concat(field, " must be from ", low, " to ", high, ", not ", value));
}

inline Result<> check_seconds(std::string_view field, std::optional<double> seconds) {
  return seconds ? in_range(field, *seconds, 0.001, longest_seconds) : Result<>();
}

inline Result<> check_text(std::string_view field, std::string_view text, size_t longest) {
  if (text.size() > longest) {
    return invalid_request(concat(field, " has ", text.size(), " bytes; the limit is ", longest));
  }
  if (text.contains('\0')) return invalid_request(concat(field, " contains a NUL byte"));
  return {};
}

inline Result<> check_name(std::string_view field, const std::optional<std::string>& name) {
  return name ? validate_name(field, *name) : Result<>();
}

inline Result<> check_path(std::string_view field, std::string_view path) {
  if (path.empty()) return invalid_request(concat(field, " is empty"));
  return check_text(field, path, PATH_MAX - 1);
}

inline Result<> check_argv(std::string_view field, const std::vector<std::string>& argv) {
  size_t total = 0;
  for (const std::string& argument : argv) {
    DSEC_TRY(check_text(concat("an argument in ", field), argument, longest_argument));
    total += argument.size() + 1 + sizeof(char*);
  }
  // With the environment it must fit the kernel's usual 2 MiB.
  return in_range(concat("the size of ", field), total, 0, 1536 * KiB);
}

inline Result<> check_env(const StringMap& env) {
  size_t total = 0;
  for (const auto& [name, value] : env) {
    if (name.empty() || name.contains('=')) {
      return invalid_request(concat("env has the bad name ", quote(name)));
    }
    DSEC_TRY(check_text(concat("env ", quote(name)), concat(name, "=", value), longest_argument));
    total += name.size() + value.size() + 2 + sizeof(char*);
  }
  return in_range("the size of env", total, 0, 384 * KiB);
}

inline Result<> check_gpus(const std::optional<GpuRequest>& gpus) {
  if (!gpus) return {};
  if (gpus->devices.empty()) return in_range("the count of gpus", gpus->count, 1, 256);
  if (gpus->count != 0) return invalid_request("give gpus a count or devices, not both");
  for (const std::string& name : gpus->devices) DSEC_TRY(validate_name("a GPU's name", name));
  return in_range("the count of gpus", gpus->devices.size(), 1, 256);
}

}  // namespace dsec::checks
