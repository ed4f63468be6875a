#pragma once

#include <optional>
#include <string>
#include <vector>

namespace dsec::egress {

inline constexpr size_t longest_http_head = 64 << 10;

// An HTTP/1 request's head. It points into the text that it was read from.
struct HttpHead {
  std::string_view method;
  std::string_view target;
  std::string_view version;
  std::vector<std::pair<std::string_view, std::string_view>> headers;
  uint64_t body_size = 0;
  bool is_chunked = false;

  // `text` ends with the empty line. It refuses whatever two servers might read differently.
  static std::optional<HttpHead> parse(std::string_view text);

  // `name` is in lower case.
  std::optional<std::string_view> header(std::string_view name) const;
  // These two take an absolute target apart. CONNECT's target is all authority.
  std::optional<std::string_view> authority() const;
  std::string path() const;

  std::string without_upgrade(std::string_view new_target) const;
};

// Whether a request could begin with these bytes.
bool may_start_http(std::string_view bytes);
// With its CRLF.
bool is_request_line(std::string_view line);
bool is_clean_line(std::string_view line);

}  // namespace dsec::egress
