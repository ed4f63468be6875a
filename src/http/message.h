#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"

namespace dsec::http {

// The start line and the headers together.
inline constexpr size_t max_head_bytes = 64 * KiB;

// Bodies stream in pieces of up to this size.
inline constexpr size_t piece_bytes = 256 * KiB;

struct Header {
  std::string name;
  std::string value;
};

// In order, repeats included.
using Headers = std::vector<Header>;

struct Request {
  std::string method;
  std::string target;  // path and query, still percent-encoded
  Headers headers;
};

// Of a client's certificate that no authority has vouched for. TLS has shown that it has the key.
struct ClientKey {
  std::string digest;  // SHA-256 of the public key, in hex; empty if it showed no certificate
  std::string claim;   // the URI among its names
};

// Whoever sends a message adds the headers that frame its body.
struct Response {
  int status = 200;
  Headers headers;
  std::string body;
};

bool equal_ignoring_case(std::string_view left, std::string_view right);

std::optional<std::string_view> find_header(const Headers& headers, std::string_view name);

// Whether a header `name` has `item` in its comma-separated list.
bool header_lists(const Headers& headers, std::string_view name, std::string_view item);

}  // namespace dsec::http
