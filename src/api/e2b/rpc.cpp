#include "api/e2b/rpc.h"

#include <array>

#include "api/doors/sources.h"
#include "api/e2b/frames.h"
#include "api/native/held_body.h"
#include "api/native/json_source.h"
#include "base/text.h"
#include "http/errors.h"
#include "http/together.h"

namespace dsec::api::e2b {
namespace {

constexpr char end_flag = 2;
constexpr double hang_up_check_seconds = 0.5;

Task<Result<>> send_frames(http::Exchange& exchange, std::string frames) {
  if (!exchange.has_replied())
    exchange.begin_reply({.headers = {{"Content-Type", std::string(stream_type)}}});
  co_return co_await exchange.send(frames);
}

class OutputRelay {
 public:
  OutputRelay(DoorCall& call, OutputStream& output) : call_(call), output_(output) {}

  Result<CommandResult> result;

  Task<> forward(const Translate& translate) {
    result = co_await forward_chunks(translate);
    done_.set();
  }

  Task<> keep_alive(std::string_view message) {
    const int interval = parse_number<int>(call_.header("Keepalive-Ping-Interval")).value_or(90);
    for (;;) {
      const bool is_done = co_await done_.wait(after_seconds(hang_up_check_seconds));
      if (is_done) co_return;
      if (call_.exchange.client_has_gone()) co_return output_.close();
      if (message.empty() || sending_ || seconds_since(sent_at_) < interval) continue;
      std::string frame;
      append_frame(frame, 0, message);
      const Result<> sent = co_await send(std::move(frame));
      if (!sent) co_return output_.close();
    }
  }

 private:
  Task<Result<CommandResult>> forward_chunks(const Translate& translate) {
    for (;;) {
      DSEC_CO_ASSIGN(OutputStream::Item item, co_await output_.next());
      if (auto* last = std::get_if<CommandResult>(&item)) co_return std::move(*last);
      DSEC_CO_ASSIGN(const auto messages, co_await translate(std::get<OutputChunk>(item)));
      std::string frames;
      for (const std::string& message : messages) append_frame(frames, 0, message);
      if (!frames.empty()) DSEC_CO_TRY(co_await send(std::move(frames)));
    }
  }

  Task<Result<>> send(std::string frames) {
    if (const std::optional<Event> earlier = sending_) co_await earlier->wait();
    const Event own = sending_.emplace();
    const Result<> sent = co_await send_frames(call_.exchange, std::move(frames));
    sent_at_ = Clock::now();
    sending_.reset();
    own.set();
    co_return sent;
  }

  DoorCall& call_;
  OutputStream& output_;
  Event done_;
  std::optional<Event> sending_;
  Clock::time_point sent_at_ = Clock::now();
};

}  // namespace

Task<Result<std::optional<std::string>>> read_frame(DoorCall& call) {
  call.body_share.reset();  // that of the frame before
  DSEC_CO_ASSIGN(const std::optional<FrameHead> head, co_await read_frame_head(call.exchange));
  if (!head) co_return std::nullopt;
  if (head->is_compressed) co_return unsupported("compressed messages");
  if (head->size > max_json_body_bytes) co_return http::too_large("a message", max_json_body_bytes);
  JsonSource text(call.exchange);
  HeldBody held(call, text, head->size);
  DSEC_CO_ASSIGN(std::string message, co_await read_frame_message(held, head->size));
  co_return message;
}

Task<Result<std::string>> read_message_text(DoorCall& call) {
  const std::string_view type = call.header("Content-Type");
  if (type.starts_with("application/json")) co_return co_await call.read_json_text();
  if (!type.starts_with(stream_type)) co_return unsupported("messages of the type " + quote(type));
  DSEC_CO_ASSIGN(std::optional<std::string> message, co_await read_frame(call));
  // Reading to the end lets the connection serve another call.
  DSEC_CO_ASSIGN(const std::string excess, co_await read_up_to(call.exchange, 1));
  if (!message || !excess.empty()) co_return invalid_request("this call takes one message");
  co_return std::move(*message);
}

Task<Result<>> reply_message(DoorCall& call, std::string message) {
  return call.reply_text("application/json", std::move(message));
}

Task<Result<>> send_frame(http::Exchange& exchange, std::string_view message) {
  std::string frame;
  append_frame(frame, 0, message);
  return send_frames(exchange, std::move(frame));
}

Task<> end_stream(http::Exchange& exchange, std::string_view last) {
  std::string frame;
  append_frame(frame, end_flag, last);
  const Result<> sent = co_await send_frames(exchange, std::move(frame));
  if (sent) best_effort(co_await exchange.finish_reply());
}

std::optional<double> deadline_of(const DoorCall& call) {
  constexpr double year = 365 * 24 * 3600;
  const int64_t millis = parse_number<int64_t>(call.header("Connect-Timeout-Ms")).value_or(0);
  return millis > 0 ? std::optional(std::min(static_cast<double>(millis) / 1000, year))
                    : std::nullopt;
}

Task<Result<CommandResult>> relay_output(DoorCall& call, OutputStream& output,
                                         const Translate& translate, std::string_view keepalive) {
  OutputRelay relay(call, output);
  co_await http::together(relay.forward(translate), relay.keep_alive(keepalive));
  if (relay.result && relay.result->outcome == Outcome::timed_out) {
    call.rpc_code = "deadline_exceeded";
    co_return invalid_request("its timeout has passed");
  }
  co_return std::move(relay.result);
}

}  // namespace dsec::api::e2b
