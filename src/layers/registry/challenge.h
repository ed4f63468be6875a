#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/fields.h"

namespace dsec::layers::registry {

// One way to authenticate that a server offers. The scheme and the names are in lower case.
struct Challenge {
  std::string scheme;
  StringMap parameters;

  // Empty if absent.
  std::string parameter(const std::string& name) const;
};

// Those in one WWW-Authenticate header, up to the first fault in it.
std::vector<Challenge> parse_challenges(std::string_view header);

}  // namespace dsec::layers::registry
