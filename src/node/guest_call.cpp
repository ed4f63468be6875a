#include "node/guest_call.h"

namespace dsec::node {
namespace {

// Long enough to remove or merge a large tree under a small CPU limit.
constexpr double stall_seconds = 300;

}  // namespace

GuestCall::GuestCall(Lifecycle& lifecycle, SandboxPtr sandbox, wire::FrameType type, GuestLink link)
    : lifecycle_(lifecycle),
      sandbox_(std::move(sandbox)),
      link_(std::move(link)),
      by_worker_(type >= wire::FrameType::stat && type <= wire::FrameType::connect) {}

Task<Result<GuestCall::Ptr>> GuestCall::start(Lifecycle& lifecycle, backends::Backend& backend,
                                              SandboxPtr sandbox, wire::FrameType type,
                                              std::string_view payload) {
  DSEC_CO_TRY(sandbox->begin_call());
  Result<GuestLink> link = co_await GuestLink::open(backend, sandbox->handle());
  if (!link) {
    sandbox->end_call();
    co_return Failure(co_await lifecycle.diagnose(sandbox, std::move(link.error()), false));
  }
  auto call = std::make_unique<GuestCall>(lifecycle, std::move(sandbox), type, std::move(*link));
  Result<> sent = co_await call->link_.send(type, payload);
  DSEC_CO_TRY(co_await call->checked(std::move(sent)));
  co_return call;
}

void GuestCall::expect_progress() {
  if (by_worker_) link_.socket().close_at(after_seconds(stall_seconds));
}

void GuestCall::relax() {
  if (by_worker_) link_.socket().close_at(never);
}

void GuestCall::close() {
  closed_ = true;
  link_.socket().close();
}

}  // namespace dsec::node
