#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace dsec::layers::web {

struct Url {
  std::string scheme;     // "http" or "https"
  std::string host;       // in lower case; an IPv6 address is in brackets
  std::string authority;  // the host, and the port unless it is the scheme's own
  std::string path;       // still percent-encoded, as is the query
  std::string query;

  // Credentials that are meant for one origin go to no other.
  std::string origin() const { return scheme + "://" + authority; }
};

// Refuses other schemes, and a user or password. Errors do not repeat `text`, which may be secret.
Result<Url> parse_url(const std::string& text);

// Where a Location header points, which may be relative to `base`.
Result<std::string> resolve_url(const std::string& base, const std::string& location);

// "localhost", a name below it, 127.0.0.0/8 or [::1]. Looks nothing up.
bool is_loopback(std::string_view host);

// Escapes all but letters, digits, "-._~" and the characters in `keep`.
std::string percent_encode(std::string_view text, std::string_view keep = "");
std::string percent_decode(std::string_view text);

}  // namespace dsec::layers::web
