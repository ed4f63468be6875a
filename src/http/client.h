#pragma once

#include <memory>
#include <string>

#include "async/stream.h"
#include "http/message.h"
#include "http/reader.h"
#include "http/writer.h"

namespace dsec::http {

class Tls;

// One request and its reply, on a connection of their own. It is the source of the reply's body.
// Only connecting has a deadline. Every failure of the connection is a platform fault.
class ClientCall final : public ByteSource {
 public:
  // `url` is as for `parse_url`, and https needs `tls`. A failure to connect is retryable.
  static Task<Result<std::unique_ptr<ClientCall>>> connect(const std::string& url, Request request,
                                                           const Tls* tls = nullptr);

  ClientCall(std::unique_ptr<Duplex> stream, Request request);

  // Each sends the request and gives the reply's head. A streamed body stops at an early reply.
  Task<Result<Response>> send(std::string_view body);
  Task<Result<Response>> send(ByteSource& body, std::optional<uint64_t> size = {});

  // Gives the error of an error trailer in place of the end.
  Task<Result<size_t>> read(std::span<char> buffer) override;
  Task<Result<std::string>> read_body(size_t limit);

  std::optional<uint64_t> stated_body_size() const { return reader_.stated_body_size(); }
  bool has_error_trailer() const { return !reader_.error_trailer().empty(); }

  // After a reply: whether the connection can carry another request, which `reuse` then names.
  bool rest();
  void reuse(Request request) { request_ = std::move(request); }

  // For a WebSocket, whose handshake takes the place of `send`.
  const Request& request() const { return request_; }
  Duplex& stream() {
    is_taken_over_ = true;
    return *stream_;
  }

 private:
  Task<Result<Response>> read_head();

  std::unique_ptr<Duplex> stream_;
  Request request_;
  MessageReader reader_;
  MessageWriter writer_;
  bool has_sent_all_ = false;
  bool has_reply_ = false;
  bool is_taken_over_ = false;
};

}  // namespace dsec::http
