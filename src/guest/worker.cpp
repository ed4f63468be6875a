#include "guest/worker.h"

#include <csignal>

#include "base/file.h"
#include "guest/privileges.h"
#include "guest/transfer/serve.h"

namespace dsec::guest {
namespace {

constexpr int link_fd = 3;

Result<> start_worker(const Context& context, Call& call, const Account& account,
                      const Fd& directory, const std::function<void(wire::BlockingLink&)>& serve) {
  DSEC_ASSIGN(auto leaf, context.workload.take_leaf());
  const ChildSetup setup = {.leaf = *leaf,
                            .account = account,
                            .directory = directory.get(),
                            .descriptors = {{0, 0}, {1, 1}, {2, 2}, {call.fd(), link_fd}},
                            .execs = false};
  auto body = [&] {
    if (!protect_worker() || std::signal(SIGPIPE, SIG_IGN) == SIG_ERR) return 1;
    wire::BlockingLink link(Fd(link_fd), call.framer());
    serve(link);
    return 0;
  };
  const Result<pid_t> started = context.children.start(setup, body, [](const Result<int>&) {});
  leaf->serves_call = true;
  context.workload.give_back(std::move(leaf));
  DSEC_TRY(started);
  call.close();
  return {};
}

}  // namespace

Result<> start_file_worker(const Context& context, Call& call, const wire::Frame& request) {
  DSEC_ASSIGN(const FileRequest file, wire::decode<FileRequest>(request.payload));
  DSEC_ASSIGN(const Account owner, context.defaults.account(file.user));
  const bool absolute =
      file.path.starts_with('/') && (file.destination.empty() || file.destination.starts_with('/'));
  DSEC_ASSIGN(const Fd directory,
              absolute ? open_dir(AT_FDCWD, "/") : context.defaults.open_workdir_if_present());
  return start_worker(context, call, file.user ? owner : Account(), directory,
                      [&](wire::BlockingLink& link) {
                        serve_file_call(link, request.type, file, {owner.uid, owner.gid});
                      });
}

Result<> start_port_worker(const Context& context, Call& call, const wire::Frame& request) {
  DSEC_ASSIGN(const auto port, wire::decode<wire::PortRequest>(request.payload));
  DSEC_ASSIGN(const Fd root, open_dir(AT_FDCWD, "/"));
  return start_worker(context, call, Account(), root,
                      [&](wire::BlockingLink& link) { serve_port(link, port); });
}

}  // namespace dsec::guest
