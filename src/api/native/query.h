#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "http/target.h"

namespace dsec::api {

// A request's query. Every error names its parameter.
class Query {
 public:
  explicit Query(std::vector<http::Parameter> parameters) : parameters_(std::move(parameters)) {}

  Result<> check_known(std::span<const std::string_view> names) const;

  std::vector<std::string> all(std::string_view name) const;

  // These refuse a parameter that is given twice.
  Result<std::optional<std::string>> text(std::string_view name) const;
  Result<std::string> required(std::string_view name) const;
  Result<bool> flag(std::string_view name) const;
  Result<std::optional<int64_t>> whole_number(std::string_view name, int base = 10) const;
  Result<std::optional<double>> number(std::string_view name) const;

 private:
  std::vector<http::Parameter> parameters_;
};

Failure bad_parameter(std::string_view name, std::string_view wanted, std::string_view given);

}  // namespace dsec::api
