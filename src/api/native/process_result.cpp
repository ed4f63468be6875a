#include <array>

#include "api/native/routes.h"
#include "async/event.h"
#include "http/errors.h"
#include "http/together.h"

namespace dsec::api {
namespace {

// Watching a connection makes the reply its last, which a short wait is spared.
constexpr double unwatched_seconds = 1;

// A stream from here has no output, and ends with the process. Unlike `wait`, it can be closed.
constexpr OutputCursor past_all_output = {INT64_MAX, INT64_MAX};

Task<Result<>> reply_with_result(Call& call) {
  auto result = co_await call.services.sandboxes->wait(call.caller, call.sandbox(), call.process());
  co_return co_await call.reply_json(std::move(result));
}

// A wait that ends when its client hangs up, so that it does not keep the sandbox busy.
class WatchedWait {
 public:
  WatchedWait(Call& call, std::unique_ptr<OutputStream> ending)
      : call_(call), ending_(std::move(ending)) {}

  Task<> run() { return http::together(answer(), watch_client()); }

 private:
  Task<> answer() {
    Result<> answered = co_await until_ended();
    ended_.set();
    ending_.reset();
    if (abandoned_) co_return;
    if (answered) answered = co_await reply_with_result(call_);
    if (!answered) {
      const http::Response response = http::error_response(answered.error());
      co_await call_.exchange.reply(response);
    }
    if (watching_) co_await call_.exchange.hang_up();
  }

  Task<Result<>> until_ended() {
    for (;;) {
      DSEC_CO_ASSIGN(const OutputStream::Item item, co_await ending_->next());
      if (std::holds_alternative<CommandResult>(item)) co_return Result<>();
    }
  }

  Task<> watch_client() {
    co_await ended_.wait(after_seconds(unwatched_seconds));
    if (ended_.is_set()) co_return;
    watching_ = true;
    Duplex& client = call_.exchange.raw_stream();
    std::array<char, 256> dropped{};
    while (!abandoned_) {
      const Result<size_t> count = co_await client.read(dropped);
      abandoned_ = count.value_or(0) == 0;
    }
    if (ending_) ending_->close();
  }

  Call& call_;
  std::unique_ptr<OutputStream> ending_;
  Event ended_;
  bool watching_ = false;
  bool abandoned_ = false;
};

}  // namespace

Task<Result<>> wait_for_process(Call& call) {
  auto ending = co_await call.services.sandboxes->follow(call.caller, call.sandbox(),
                                                         call.process(), past_all_output);
  // What cannot be followed has ended or is unknown, and `wait` says which at once.
  if (!ending) co_return co_await reply_with_result(call);
  WatchedWait wait(call, std::move(*ending));
  co_await wait.run();
  co_return Result<>();
}

}  // namespace dsec::api
