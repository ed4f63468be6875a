#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace dsec::http {

struct Parameter {
  std::string name;
  std::string value;
};

// A request's path and query, decoded. Both may hold any bytes.
struct Target {
  std::vector<std::string> segments;
  std::vector<Parameter> query;
};

// In the query, "+" is a space.
Result<Target> parse_target(std::string_view text);
std::string format_target(const Target& target);

}  // namespace dsec::http
