#include "http/client_pool.h"

#include <boost/asio/this_coro.hpp>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "http/dial.h"
#include "http/tls.h"

namespace dsec::http {
namespace {

constexpr double dial_seconds = 3;
// A burst opens thousands at once, and each costs the server some CPU.
constexpr double handshake_seconds = 30;
// Well inside the server's own limit, so that a request does not race with its closing.
constexpr double longest_rest_seconds = 500;
constexpr size_t most_resting_on_a_loop = 256;

bool is_quiet(int socket) {
  char byte = 0;
  return recv(socket, &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

}  // namespace

struct ClientPool::State {
  struct Resting {
    std::unique_ptr<ClientCall> call;
    int socket = -1;
    Clock::time_point since;
  };

  // What these two drop goes after the lock, which its destructor takes.
  Resting take() {
    for (;;) {
      Resting newest;
      Resting oldest;
      std::unique_lock lock(mutex);
      std::deque<Resting>& here = resting[std::this_thread::get_id()];
      if (here.empty()) return {};
      if (seconds_since(here.front().since) > longest_rest_seconds) {
        oldest = std::move(here.front());
        here.pop_front();
        continue;
      }
      newest = std::move(here.back());
      here.pop_back();
      lock.unlock();
      if (is_quiet(newest.socket)) return newest;
    }
  }

  void give_back(std::unique_ptr<ClientCall> call, int socket) {
    if (!call->rest()) return;
    const std::lock_guard lock(mutex);
    std::deque<Resting>& here = resting[std::this_thread::get_id()];
    if (!is_closed && here.size() < most_resting_on_a_loop)
      here.push_back({std::move(call), socket, Clock::now()});
  }

  std::mutex mutex;
  std::set<int> open_sockets;
  std::map<std::thread::id, std::deque<Resting>> resting;
  bool is_closed = false;
};

// Its descriptor is in `open_sockets` for exactly as long as it is open.
class ClientPool::SeverableSocket final : public Socket {
 public:
  SeverableSocket(std::unique_ptr<Socket> socket, int descriptor, std::shared_ptr<State> state)
      : socket_(std::move(socket)), descriptor_(descriptor), state_(std::move(state)) {
    const std::lock_guard lock(state_->mutex);
    state_->open_sockets.insert(descriptor_);
  }
  SeverableSocket(const SeverableSocket&) = delete;
  SeverableSocket& operator=(const SeverableSocket&) = delete;
  ~SeverableSocket() override { withdraw(); }

  Task<Result<size_t>> read(std::span<char> buffer) override { return socket_->read(buffer); }
  Task<Result<>> write(std::string_view bytes) override { return socket_->write(bytes); }
  Task<Result<>> write_pair(std::string_view first, std::string_view second) override {
    return socket_->write_pair(first, second);
  }
  Task<Result<>> finish_writing() override { return socket_->finish_writing(); }

  void close() override {
    withdraw();
    socket_->close();
  }

  // While a deadline is set, the socket may close by itself.
  void close_at(Deadline deadline) override {
    socket_->close_at(deadline);
    if (deadline != never) return withdraw();
    const std::lock_guard lock(state_->mutex);
    is_listed_ = true;
    state_->open_sockets.insert(descriptor_);
  }

 private:
  void withdraw() {
    const std::lock_guard lock(state_->mutex);
    if (std::exchange(is_listed_, false)) state_->open_sockets.erase(descriptor_);
  }

  std::unique_ptr<Socket> socket_;
  int descriptor_;
  std::shared_ptr<State> state_;
  bool is_listed_ = true;
};

ClientPool::ClientPool(Address address, std::shared_ptr<const Tls> tls, std::string server_name)
    : address_(std::move(address)),
      tls_(std::move(tls)),
      server_name_(std::move(server_name)),
      state_(std::make_shared<State>()) {}

Task<Result<ClientPool::Call>> ClientPool::open(Request request) {
  if (!find_header(request.headers, "Host"))
    request.headers.push_back({"Host", authority_of(address_)});
  State::Resting kept = state_->take();
  if (kept.call) {
    kept.call->reuse(std::move(request));
  } else {
    DSEC_CO_ASSIGN(Fd connected, co_await dial(address_, dial_seconds));
    kept.socket = connected.get();
    const Executor executor = co_await boost::asio::this_coro::executor;
    DSEC_CO_ASSIGN(std::unique_ptr<Socket> socket, Socket::adopt(executor, std::move(connected)));
    socket = std::make_unique<SeverableSocket>(std::move(socket), kept.socket, state_);
    std::unique_ptr<Duplex> stream;
    if (tls_) {
      DSEC_CO_ASSIGN(stream, co_await tls_->connect(std::move(socket), server_name_,
                                                    after_seconds(handshake_seconds)));
    } else {
      stream = std::move(socket);
    }
    kept.call = std::make_unique<ClientCall>(std::move(stream), std::move(request));
  }
  auto give_back = [state = state_, socket = kept.socket](ClientCall* call) {
    state->give_back(std::unique_ptr<ClientCall>(call), socket);
  };
  co_return Call(kept.call.release(), std::move(give_back));
}

void ClientPool::sever() {
  const std::lock_guard lock(state_->mutex);
  for (const int socket : state_->open_sockets) shutdown(socket, SHUT_RDWR);
}

void ClientPool::close() {
  std::unique_lock lock(state_->mutex);
  state_->is_closed = true;
  const auto dropped = std::exchange(state_->resting, {});
  lock.unlock();
}

}  // namespace dsec::http
