#include "layers/cache/server/supervisor.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <cstdio>

#include "base/defer.h"
#include "base/file.h"
#include "base/log.h"
#include "base/syscall.h"
#include "base/text.h"
#include "layers/abandoned.h"
#include "wire/blocking_link.h"

namespace dsec::layers {
namespace {

using protocol::Reply;
using protocol::Request;

constexpr double restart_seconds = 30;
// Beyond the time that a request allows itself. Syncing a large layer takes a while.
constexpr time_t reply_seconds = 120;
constexpr off_t longest_log = 8 * MiB;

Request make_hello(const CacheOptions& options) {
  Request hello = {.verb = protocol::Verb::hello, .options = options};
  for (char** variable = environ; *variable != nullptr; ++variable) {
    hello.environment.emplace_back(*variable);
  }
  struct stat program{};
  stat("/proc/self/exe", &program);
  hello.build = concat(program.st_dev, "-", program.st_ino, "-", program.st_mtim.tv_sec);
  return hello;
}

Result<Fd> open_log(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && status.st_size > longest_log) {
    DSEC_TRY(DSEC_SYS("rename", rename(path.c_str(), (path + ".old").c_str())));
  }
  return open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND, 0600);
}

bool is_cut_off(const Result<Reply>& reply) {
  return failed_with(reply, ECONNRESET) || failed_with(reply, ECONNREFUSED) ||
         failed_with(reply, EPIPE);
}

}  // namespace

Result<> Supervisor::connect() {
  {
    const std::lock_guard lock(mutex_);
    run_.reset();
  }
  const Request hello = make_hello(options_);
  Result<Reply> reply = has_died() ? Reply{.is_outdated = true} : call_once(hello);
  // One that refuses our settings still serves its sandboxes, and a new one would refuse them too.
  const bool is_unreachable = !reply && reply.error().system_errno != 0;
  if (is_unreachable || (reply && reply->is_outdated)) reply = launch(hello);
  if (!reply) return with_context(std::move(reply.error()), "the layer server");

  auto run = std::make_shared<Run>(Run{.generation = reply->generation});
  DSEC_ASSIGN(run->root,
              open_at(AT_FDCWD, concat("/proc/", reply->pid, "/fd/", reply->root_fd), O_PATH));
  const std::lock_guard lock(mutex_);
  run_ = std::move(run);
  changed_.notify_all();
  return {};
}

Result<Reply> Supervisor::launch(const Request& hello) {
  DSEC_ASSIGN(const Fd state_dir, open_dir(AT_FDCWD, server_.state_dir));
  DSEC_ASSIGN(const Fd log, open_log(concat(server_.state_dir, "/", protocol::log_name)));
  unlinkat(state_dir.get(), protocol::socket_name, 0);
  DSEC_ASSIGN(Fd listener, open_socket(true));
  DSEC_TRY(DSEC_SYS("chmod", fchmodat(state_dir.get(), protocol::socket_name, 0600, 0)));
  DSEC_TRY(DSEC_SYS("listen", listen(listener.get(), SOMAXCONN)));
  DSEC_ASSIGN(Fd first_call, open_socket(false));
  const Result<pid_t> started = server_.launch({listener.get(), state_dir.get()}, log.get());
  listener.reset();
  if (child_ != 0 && waitpid(child_, nullptr, started ? 0 : WNOHANG) != 0) child_ = 0;
  DSEC_ASSIGN(child_, Result<pid_t>(started));
  return exchange(std::move(first_call), hello);
}

Result<std::shared_ptr<const Supervisor::Run>> Supervisor::current() {
  std::unique_lock lock(mutex_);
  auto is_settled = [&] { return closed_ || (run_ && !has_died()); };
  if (!changed_.wait_until(lock, after_seconds(restart_seconds), is_settled)) {
    return platform_fault("the layer server has died, and does not start again");
  }
  if (closed_) return abandoned();
  return run_;
}

// Every request is safe to repeat.
Result<Reply> Supervisor::call(const Request& request) {
  for (int retries = 2;; --retries) {
    DSEC_TRY(current());
    Result<Reply> reply = call_once(request);
    if (retries == 0 || !is_cut_off(reply)) return reply;
  }
}

Result<Reply> Supervisor::call_once(const Request& request) {
  DSEC_ASSIGN(Fd socket, open_socket(false));
  return exchange(std::move(socket), request);
}

void Supervisor::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const int socket : calls_) shutdown(socket, SHUT_RDWR);
  changed_.notify_all();
}

Result<Fd> Supervisor::open_socket(bool listens) const {
  // By descriptor, since the directory's path may be longer than an address.
  DSEC_ASSIGN(const Fd state_dir, open_dir(AT_FDCWD, server_.state_dir));
  sockaddr_un address = {.sun_family = AF_UNIX};
  concat(path_of(state_dir.get()), "/", protocol::socket_name)
      .copy(address.sun_path, sizeof address.sun_path - 1);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  DSEC_ASSIGN(Fd opened, DSEC_SYS_FD("socket", socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)));
  DSEC_TRY(DSEC_SYS("reach the layer server",
                    listens ? bind(opened.get(), generic, sizeof address)
                            : ::connect(opened.get(), generic, sizeof address)));
  return opened;
}

Result<Reply> Supervisor::exchange(Fd socket, const Request& request) {
  const timeval patience = {.tv_sec = reply_seconds + static_cast<time_t>(request.seconds)};
  DSEC_TRY(DSEC_SYS("setsockopt",
                    setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience)));
  wire::BlockingLink link(std::move(socket));
  {
    const std::lock_guard lock(mutex_);
    if (closed_) return abandoned();
    calls_.insert(link.fd());
  }
  const Defer finish([&] {
    const std::lock_guard lock(mutex_);
    calls_.erase(link.fd());
  });
  wire::Frame frame;
  Result<> answered = link.send(wire::FrameType::ok, wire::encode(request));
  if (answered) answered = link.receive(frame);
  if (!answered) return with_context(std::move(answered.error()), "call the layer server");
  DSEC_ASSIGN(Reply reply, wire::decode<Reply>(frame.payload));
  if (!reply.error) return reply;
  if (reply.is_damage) reply.error->system_errno = EBADMSG;
  return Failure(std::move(*reply.error));
}

}  // namespace dsec::layers
