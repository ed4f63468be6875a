#include "api/native/routes.h"
#include "http/errors.h"
#include "http/together.h"
#include "http/websocket.h"
#include "model/validate.h"
#include "service/protocol.h"

namespace dsec::api {
namespace {

using http::WebSocket;

// A process's output to a WebSocket, and the WebSocket's input to the process.
class ProcessStream {
 public:
  ProcessStream(Call& call, WebSocket& socket, std::unique_ptr<OutputStream> output)
      : call_(call), socket_(socket), output_(std::move(output)) {}

  Task<> run() { return http::together(http::together(send_output(), take_input()), watch()); }

 private:
  Task<> send_output() {
    const Result<CommandResult> result = co_await send_chunks();
    // The client may take its time to close, and must not keep the sandbox busy meanwhile.
    output_.reset();
    std::string last;
    if (result) {
      last = json::dump(protocol::ResultMessage{*result});
    } else {
      last = json::dump(http::ErrorBody{input_error_.value_or(result.error())});
    }
    best_effort(co_await socket_.send(WebSocket::Kind::text, last));
    co_await socket_.close();
  }

  Task<Result<CommandResult>> send_chunks() {
    for (;;) {
      DSEC_CO_ASSIGN(OutputStream::Item item, co_await output_->next());
      if (auto* result = std::get_if<CommandResult>(&item)) co_return std::move(*result);
      const std::string message = protocol::encode_chunk(std::get<OutputChunk>(item));
      DSEC_CO_TRY(co_await socket_.send(WebSocket::Kind::binary, message));
    }
  }

  Task<> take_input() {
    for (;;) {
      const Result<WebSocket::Message> message = co_await socket_.receive();
      if (!message) co_return;
      if (input_error_ || !output_) continue;
      Result<> applied = co_await apply(*message);
      if (applied) continue;
      input_error_ = std::move(applied.error());
      stop_output();
    }
  }

  Task<Result<>> apply(const WebSocket::Message& message) {
    if (message.kind == WebSocket::Kind::binary) co_return co_await feed(message.data, false);
    if (message.data.size() > max_json_bytes_on_loop) {
      co_return http::too_large("a text message", max_json_bytes_on_loop);
    }
    DSEC_CO_ASSIGN(const auto control, json::parse<protocol::StreamControl>(message.data));
    if (control.resize) {
      DSEC_CO_TRY(validate(*control.resize));
      DSEC_CO_TRY(platform_faults_only(co_await call_.services.sandboxes->resize(
          call_.caller, call_.sandbox(), call_.process(), *control.resize)));
    }
    if (control.close_stdin) co_return co_await feed("", true);
    co_return Result<>();
  }

  Task<Result<>> feed(std::string_view bytes, bool close) {
    co_return platform_faults_only(co_await call_.services.sandboxes->feed(
        call_.caller, call_.sandbox(), call_.process(), bytes, close));
  }

  // A process that has ended, or closed its input, still has output and a result to deliver.
  static Result<> platform_faults_only(Result<> result) {
    if (!result && result.error().cause == Cause::platform) return result;
    return {};
  }

  Task<> watch() {
    co_await socket_.wait_until_ended();
    stop_output();
  }

  void stop_output() {
    if (output_) output_->close();
  }

  Call& call_;
  WebSocket& socket_;
  std::unique_ptr<OutputStream> output_;
  std::optional<Error> input_error_;
};

}  // namespace

Task<Result<>> stream_process(Call& call) {
  DSEC_CO_ASSIGN(const auto stdout_offset, call.query.whole_number("stdout_offset"));
  DSEC_CO_ASSIGN(const auto stderr_offset, call.query.whole_number("stderr_offset"));
  const OutputCursor cursor = {stdout_offset.value_or(0), stderr_offset.value_or(0)};
  DSEC_CO_TRY(WebSocket::check_handshake(call.exchange));
  DSEC_CO_ASSIGN(auto output, co_await call.services.sandboxes->follow(call.caller, call.sandbox(),
                                                                       call.process(), cursor));
  DSEC_CO_ASSIGN(const auto socket, co_await WebSocket::accept(call.exchange));
  ProcessStream stream(call, *socket, std::move(output));
  co_await stream.run();
  co_return Result<>();
}

}  // namespace dsec::api
