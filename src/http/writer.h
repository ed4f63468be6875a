#pragma once

#include <optional>

#include "async/stream.h"
#include "http/message.h"

namespace dsec::http {

// How the receiver finds the end of a body.
struct Framing {
  std::optional<uint64_t> size;  // sent as Content-Length
  bool chunked = false;  // with neither, there is no body or the connection's end is its end
};

// Writes messages. A head is held back to go out with the first of its body, in one write.
class MessageWriter {
 public:
  explicit MessageWriter(Duplex& stream) : stream_(stream) {}

  // Each replaces a head that is still held. Headers must be free of line breaks.
  void begin(const Request& request, Framing framing);
  void begin(const Response& response, Framing framing, bool last_on_connection);

  // Sends the held head even if `bytes` is empty.
  Task<Result<>> send(std::string_view bytes);

  // Ends the body. Without this the receiver can tell that a chunked one was cut short.
  Task<Result<>> finish();

  // The same, with a trailer if the body is chunked.
  Task<Result<>> finish_with(const Header& trailer);

  // Sends all of `body`, and finishes.
  Task<Result<>> send_all(ByteSource& body);

  // Whether any of the current message has left.
  bool has_sent() const { return has_sent_; }

  // Tells the stream's failure from that of send_all's source.
  bool stream_failed() const { return stream_failed_; }

 private:
  void add_headers(const Headers& headers, Framing framing);
  Task<Result<>> write(std::string_view bytes);

  Duplex& stream_;
  std::string held_;
  bool chunked_ = false;
  bool has_sent_ = false;
  bool stream_failed_ = false;
};

}  // namespace dsec::http
