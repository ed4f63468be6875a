#include "service/remote_streams.h"

#include "service/protocol.h"

namespace dsec {
namespace {

using http::WebSocket;

class RemoteOutput final : public OutputStream {
 public:
  explicit RemoteOutput(std::unique_ptr<WebSocket> socket) : socket_(std::move(socket)) {}

  Task<Result<Item>> next() override {
    for (;;) {
      DSEC_CO_ASSIGN(WebSocket::Message message, co_await socket_->receive());
      if (message.kind == WebSocket::Kind::binary) {
        DSEC_CO_ASSIGN(OutputChunk chunk, protocol::decode_chunk(std::move(message.data)));
        co_return Item(std::move(chunk));
      }
      DSEC_CO_ASSIGN(auto end, Remote::parse_reply<protocol::StreamEnd>(message.data));
      if (end.error) co_return Failure(std::move(*end.error));
      if (end.result) co_return Item(std::move(*end.result));
    }
  }

  void close() override { socket_->abort(); }

 private:
  std::unique_ptr<WebSocket> socket_;
};

class RemoteTunnel final : public Duplex {
 public:
  explicit RemoteTunnel(std::unique_ptr<WebSocket> socket) : socket_(std::move(socket)) {}

  Task<Result<size_t>> read(std::span<char> buffer) override {
    if (unread_.empty() && !peer_finished_) {
      DSEC_CO_ASSIGN(message_, co_await socket_->receive());
      unread_ = message_.data;
      peer_finished_ = unread_.empty();
    }
    const size_t count = unread_.copy(buffer.data(), buffer.size());
    unread_.remove_prefix(count);
    co_return count;
  }

  Task<Result<>> write(std::string_view bytes) override {
    for (size_t done = 0; done < bytes.size(); done += http::piece_bytes) {
      DSEC_CO_TRY(
          co_await socket_->send(WebSocket::Kind::binary, bytes.substr(done, http::piece_bytes)));
    }
    co_return Result<>();
  }

  Task<Result<>> finish_writing() override { return socket_->send(WebSocket::Kind::binary, ""); }

  void close() override { socket_->abort(); }

 private:
  std::unique_ptr<WebSocket> socket_;
  WebSocket::Message message_;
  std::string_view unread_;
  bool peer_finished_ = false;
};

}  // namespace

Task<Result<std::unique_ptr<ByteSource>>> open_download(const Remote& remote, http::Target target) {
  DSEC_CO_ASSIGN(std::unique_ptr<ByteSource> body, co_await remote.open("GET", std::move(target)));
  co_return body;
}

Task<Result<std::unique_ptr<OutputStream>>> open_output(const Remote& remote, http::Target target) {
  DSEC_CO_ASSIGN(auto socket, co_await remote.open_websocket(std::move(target)));
  co_return std::make_unique<RemoteOutput>(std::move(socket));
}

Task<Result<std::unique_ptr<Duplex>>> open_tunnel(const Remote& remote, http::Target target) {
  DSEC_CO_ASSIGN(auto socket, co_await remote.open_websocket(std::move(target)));
  co_return std::make_unique<RemoteTunnel>(std::move(socket));
}

}  // namespace dsec
