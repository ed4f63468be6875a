#include "layers/export_stream.h"

#include <poll.h>
#include <sys/socket.h>

#include <boost/asio/this_coro.hpp>

#include "base/descriptors.h"
#include "base/syscall.h"

namespace dsec::layers {
namespace {

constexpr double unread_seconds = 300;
constexpr int stop_check_milliseconds = 200;

Result<> send_all(int socket, std::string_view bytes, const std::stop_token& stop) {
  Deadline deadline = after_seconds(unread_seconds);
  while (!bytes.empty()) {
    if (stop.stop_requested()) return abandoned();
    const auto sent = DSEC_SYS("send", send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (failed_with(sent, EAGAIN) && Clock::now() < deadline) {
      pollfd writable = {.fd = socket, .events = POLLOUT};
      poll(&writable, 1, stop_check_milliseconds);
      continue;
    }
    DSEC_TRY(sent);
    bytes.remove_prefix(*sent);
    deadline = after_seconds(unread_seconds);
  }
  return {};
}

class JobOutput final : public ByteSource {
 public:
  JobOutput(std::unique_ptr<Socket> socket, std::shared_ptr<Pending<void>> job)
      : socket_(std::move(socket)), job_(std::move(job)) {}

  Task<Result<size_t>> read(std::span<char> buffer) override {
    DSEC_CO_ASSIGN(const size_t count, co_await socket_->read(buffer));
    if (count > 0) co_return count;
    co_await job_->done.wait();
    DSEC_CO_TRY(job_->result);
    co_return 0;
  }

 private:
  std::unique_ptr<Socket> socket_;
  std::shared_ptr<Pending<void>> job_;
};

}  // namespace

Task<Result<std::unique_ptr<ByteSource>>> stream_from(
    JobPool& pool, std::stop_token stop, std::function<Result<>(const WriteBytes&)> produce) {
  DSEC_CO_ASSIGN(auto ends, make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK));
  const Executor executor = co_await boost::asio::this_coro::executor;
  DSEC_CO_ASSIGN(auto socket, Socket::adopt(executor, std::move(ends.first)));
  auto job = pool.start<void>([produce = std::move(produce), stop = std::move(stop),
                               end = std::make_shared<Fd>(std::move(ends.second))] {
    const Fd output = std::move(*end);
    return produce([&](std::string_view bytes) { return send_all(output.get(), bytes, stop); });
  });
  co_return std::make_unique<JobOutput>(std::move(socket), std::move(job));
}

}  // namespace dsec::layers
