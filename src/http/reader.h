#pragma once

#include <memory>
#include <optional>

#include "async/stream.h"
#include "http/message.h"

namespace dsec::http {

class Parser;

// Reads messages from an untrusted stream, in bounded memory. After a head it is the source of
// that message's body. What is malformed or cut short is an invalid request.
class MessageReader final : public ByteSource {
 public:
  explicit MessageReader(ByteSource& stream);
  MessageReader(const MessageReader&) = delete;
  MessageReader& operator=(const MessageReader&) = delete;
  ~MessageReader() override;

  // Waits, with only a small buffer, for another message to begin. False if none will.
  Task<bool> wait_for_message();

  // Lets go of the last message and its buffer. False if more has come.
  bool rest();

  Task<Result<Request>> read_request();

  // The head of the answer to a `method` request. Skips interim answers other than 101.
  Task<Result<Response>> read_response(std::string_view method);

  // These describe the message whose head was read last.
  bool is_http_1_0() const;
  bool allows_keep_alive() const;
  bool body_done() const;
  std::optional<uint64_t> stated_body_size() const;
  const std::string& error_trailer() const;  // empty if there is none

  Task<Result<size_t>> read(std::span<char> buffer) override;

  // Drops as much of the body as has arrived. True if that was all of it.
  bool skip_buffered_body();

  // What follows, unparsed: the bytes of another protocol.
  Task<Result<size_t>> read_raw(std::span<char> buffer);

 private:
  std::string_view buffered() const { return {buffer_.get() + begin_, end_ - begin_}; }
  void set_capacity(size_t capacity);
  Task<Result<size_t>> fill();
  Task<Result<>> read_head();
  Result<> parse_buffered_body();
  Task<Result<size_t>> read_body_in_place();

  ByteSource& stream_;
  std::unique_ptr<Parser> parser_;
  std::unique_ptr<char[]> buffer_;
  size_t capacity_ = 0;
  size_t begin_ = 0;
  size_t end_ = 0;
};

// All of a body. One that is over `limit`, or says that it will be, is too_large.
Task<Result<std::string>> read_whole(ByteSource& body, std::optional<uint64_t> stated_size,
                                     size_t limit);

}  // namespace dsec::http
