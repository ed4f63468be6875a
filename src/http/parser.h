#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/result.h"
#include "http/message.h"

namespace dsec::http {

// Beast's parser for one message, and what it has found so far. It does no I/O.
class Parser {
 public:
  static std::unique_ptr<Parser> for_request();
  static std::unique_ptr<Parser> for_response(bool answers_head_request);

  virtual ~Parser() = default;

  // Takes one step, and says how much of `bytes` that used. 0 asks for more. Errors last.
  virtual Result<size_t> put(std::string_view bytes) = 0;

  std::string method;
  std::string target;
  int status = 0;
  Headers headers;
  std::string error_trailer;  // other trailers are dropped
  bool is_http_1_0 = false;
  bool allows_keep_alive = false;
  bool is_chunked = false;
  bool ends_with_stream = false;
  std::optional<uint64_t> stated_body_size;

  bool head_done = false;
  bool body_done = false;
  uint64_t body_bytes_ahead = 0;  // how many of the next bytes are body, free of framing
  std::span<char> body_room;      // where body bytes go; shrinks as they do
};

}  // namespace dsec::http
