#include "base/text.h"
#include "service/desktops.h"
#include "service/remote.h"
#include "service/remote_streams.h"

namespace dsec {
namespace {

class RemoteDesktops final : public Desktops {
 public:
  explicit RemoteDesktops(const Remote& remote) : remote_(remote) {}

  Task<Result<std::string>> screenshot(const Caller& /*caller*/, Id sandbox,
                                       bool is_recorded) override {
    http::Target target = {.segments = {"sandboxes", sandbox, "screen"}};
    if (!is_recorded) target.query.push_back({"unrecorded", "true"});
    DSEC_CO_ASSIGN(const auto call, co_await remote_.open("GET", std::move(target)));
    co_return co_await call->read_body(Remote::max_reply_bytes);
  }

  Task<Result<>> input(const Caller& /*caller*/, Id sandbox, const InputRequest& request) override {
    return remote_.perform("POST", {.segments = {"sandboxes", sandbox, "input"}},
                           json::dump(request));
  }

  Task<Result<ConsoleOutput>> read_console(const Caller& /*caller*/, Id sandbox, int64_t after,
                                           double wait_seconds) override {
    return remote_.fetch<ConsoleOutput>(
        "GET", {.segments = {"sandboxes", sandbox, "console"},
                .query = {{"after", concat(after)}, {"wait", concat(wait_seconds)}}});
  }

  Task<Result<std::unique_ptr<Duplex>>> connect_viewer(const Caller& /*caller*/,
                                                       Id sandbox) override {
    return open_tunnel(remote_, {.segments = {"sandboxes", sandbox, "vnc"}});
  }

 private:
  const Remote& remote_;
};

}  // namespace

std::unique_ptr<Desktops> remote_desktops(const Remote& remote) {
  return std::make_unique<RemoteDesktops>(remote);
}

}  // namespace dsec
