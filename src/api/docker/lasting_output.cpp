#include "api/docker/lasting_output.h"

#include "api/doors/native_api.h"
#include "async/event.h"

namespace dsec::api::docker {
namespace {

constexpr double longest_outage_seconds = 60;
constexpr double seconds_between_follows = 0.25;
// A stream that fails sooner after it was resumed is giving the process's own verdict.
constexpr double shortest_life_seconds = 1;

class LastingOutput final : public OutputStream {
 public:
  LastingOutput(Sandboxes& sandboxes, std::string sandbox, std::string process, OutputCursor from)
      : sandboxes_(sandboxes),
        sandbox_(std::move(sandbox)),
        process_(std::move(process)),
        seen_(from) {}

  Task<Result<>> follow() {
    DSEC_CO_ASSIGN(stream_, co_await sandboxes_.follow(by_token, sandbox_, process_, seen_));
    if (is_closed_) stream_->close();
    co_return Result<>();
  }

  Task<Result<Item>> next() override {
    Result<Item> item = co_await stream_->next();
    while (!item && may_pass(item.error()) && Clock::now() >= may_resume_from_) {
      DSEC_CO_TRY(co_await resume());
      item = co_await stream_->next();
    }
    if (const auto* const chunk = item ? std::get_if<OutputChunk>(&*item) : nullptr) {
      int64_t& offset =
          chunk->channel == OutputChannel::out ? seen_.stdout_offset : seen_.stderr_offset;
      if (has_resumed_ && chunk->offset > offset)
        co_return platform_fault("output was lost while the node's server was away");
      offset = chunk->offset + std::ssize(chunk->bytes.data);
    }
    co_return item;
  }

  void close() override {
    is_closed_ = true;
    stream_->close();
  }

 private:
  bool may_pass(const Error& error) const {
    return !is_closed_ && error.code == ErrorCode::platform_fault && error.cause == Cause::platform;
  }

  Task<Result<>> resume() {
    has_resumed_ = true;
    for (const Deadline give_up = after_seconds(longest_outage_seconds);;) {
      Result<> followed = co_await follow();
      may_resume_from_ = after_seconds(shortest_life_seconds);
      if (followed || !may_pass(followed.error()) || Clock::now() >= give_up) co_return followed;
      co_await sleep_until(after_seconds(seconds_between_follows));
    }
  }

  Sandboxes& sandboxes_;
  std::string sandbox_;
  std::string process_;
  OutputCursor seen_;
  std::unique_ptr<OutputStream> stream_;
  Deadline may_resume_from_;
  bool has_resumed_ = false;
  bool is_closed_ = false;
};

}  // namespace

Task<Result<std::unique_ptr<OutputStream>>> follow_lastingly(Sandboxes& sandboxes,
                                                             std::string sandbox,
                                                             std::string process,
                                                             OutputCursor from) {
  auto output =
      std::make_unique<LastingOutput>(sandboxes, std::move(sandbox), std::move(process), from);
  DSEC_CO_TRY(co_await output->follow());
  co_return output;
}

}  // namespace dsec::api::docker
