#pragma once

#include <memory>
#include <optional>

#include "async/stream.h"
#include "http/message.h"
#include "http/reader.h"
#include "http/server.h"
#include "http/timed_stream.h"
#include "http/writer.h"

namespace dsec::http {

inline constexpr std::string_view request_id_header = "X-Request-Id";

// What lies beneath a connection's stream.
struct Beneath {
  int socket = -1;  // the stream owns it
  bool is_unix = false;
  ClientKey key;
};

// One request and its reply, as a handler sees them. It is the source of the request's body, none
// of which is asked for until the handler reads. A reply left unfinished ends the connection.
class Exchange final : public ByteSource {
 public:
  // Gives each request on `stream` to `handler`, until the connection ends.
  static Task<> serve(std::unique_ptr<Duplex> stream, const Handler& handler, Timeouts timeouts,
                      Beneath beneath = {});

  const Request& request() const { return request_; }
  // It goes before any of that name that the client sent.
  void add_to_request(Header header);
  const ClientKey& client_key() const { return beneath_.key; }
  // False for a connection within this process.
  bool has_socket() const { return beneath_.socket >= 0; }
  std::optional<uint64_t> stated_body_size() const { return reader_.stated_body_size(); }
  bool body_done() const { return reader_.body_done(); }

  // Gives the request an id, which its reply then carries: the client's, if that is plain.
  void identify();
  const std::string& id() const { return id_; }

  // Answers "Expect: 100-continue". The first read does it too.
  Task<> invite_body();

  // A body that is cut short or stalls is an invalid request.
  Task<Result<size_t>> read(std::span<char> buffer) override;

  // A client that has gone is no error: nobody is left to tell.
  Task<> reply(const Response& response);

  // Starts a reply whose body is `size` bytes, or chunked. Until `has_replied`, another reply can
  // take its place.
  void begin_reply(const Response& head, std::optional<uint64_t> size = {});
  Task<Result<>> send(std::string_view bytes);
  Task<Result<>> finish_reply();
  Task<Result<>> finish_reply_with(ByteSource& body);

  // Ends a chunked reply whose source has failed, and then the connection.
  Task<> break_off_reply(const Header& trailer);

  bool has_replied() const { return taken_over_ || (began_reply_ && writer_.has_sent()); }

  int status() const { return taken_over_ ? 101 : status_; }

  // The connection itself, with no deadlines, from where the request has been read to.
  Duplex& raw_stream();

  // The same, for a handler that answers in another protocol.
  Duplex& take_over();

  // Whether it has closed for good. An end of input says less: on a unix socket and within TLS a
  // client can end that and go on reading.
  bool client_has_gone() const;
  // Only a unix socket can tell.
  bool client_has_unread_bytes() const;

  // Sends an end, and gives the client a little time to close. A read under way ends by then.
  Task<> hang_up();

 private:
  class RawStream final : public Duplex {
   public:
    explicit RawStream(Exchange& exchange) : exchange_(exchange) {}

    Task<Result<size_t>> read(std::span<char> buffer) override;
    Task<Result<>> write(std::string_view bytes) override;
    Task<Result<>> finish_writing() override;
    void close() override;

   private:
    Exchange& exchange_;
  };

  Exchange(TimedStream& stream, MessageReader& reader, const Timeouts& timeouts,
           const Beneath& beneath);

  Task<> answer(const Handler& handler);
  Task<> linger();

  TimedStream& stream_;
  MessageReader& reader_;
  const Timeouts& timeouts_;
  const Beneath& beneath_;
  MessageWriter writer_;
  RawStream raw_;
  Request request_;
  std::string id_;
  int status_ = 0;
  bool keep_alive_ = false;
  bool awaits_invitation_ = false;
  bool began_reply_ = false;
  bool reply_has_body_ = false;
  bool reply_done_ = false;
  bool taken_over_ = false;
};

}  // namespace dsec::http
