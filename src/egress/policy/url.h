#pragma once

#include "egress/policy/names.h"

namespace dsec::egress {

// An http or https URL.
struct Url {
  bool is_https = false;
  std::string login;  // USER:PASSWORD, decoded, or empty
  std::string host;   // a plain name, or an address with no brackets
  uint16_t port = 0;
  std::string path;  // with its query, still encoded, and with no dot segments

  // Its errors quote nothing, since a URL may hold a password.
  static Result<Url> parse(std::string_view text);
  Result<Url> resolve(std::string_view reference) const;

  // These leave out the login.
  std::string authority() const;
  std::string text() const;

  bool has_origin_of(const Url& other) const {
    return is_https == other.is_https && host == other.host && port == other.port;
  }
  // With `rest` added to its path, after one slash.
  Url beneath(std::string_view rest) const;
};

std::string percent_decoded(std::string_view text);
std::string percent_encoded(std::string_view text);

}  // namespace dsec::egress
