#include "http/server.h"

#include "async/stream.h"
#include "base/log.h"
#include "http/exchange.h"
#include "http/listener.h"

namespace dsec::http {
namespace {

Task<> serve_connection(Executor executor, Fd connection, std::shared_ptr<const Handler> handler,
                        Timeouts timeouts) {
  Result<std::unique_ptr<Socket>> socket = Socket::adopt(executor, std::move(connection));
  if (!socket) {
    log_warning(socket.error().message);
    co_return;
  }
  std::unique_ptr<Duplex> stream = std::move(*socket);
  co_await Exchange::serve(std::move(stream), *handler, timeouts);
}

class ListeningServer final : public Server {
 public:
  ListeningServer(Loops& loops, std::vector<std::shared_ptr<Listener>> listeners, Timeouts timeouts)
      : loops_(loops), listeners_(std::move(listeners)), timeouts_(timeouts) {
    for (const auto& listener : listeners_) urls_.push_back(listener->url());
  }

  ~ListeningServer() override { ListeningServer::stop_accepting(); }

  const std::vector<std::string>& urls() const override { return urls_; }

  void start(Handler handler) override {
    const auto spread = [&loops = loops_, timeouts = timeouts_,
                         shared = std::make_shared<const Handler>(std::move(handler))](Fd socket) {
      const Executor executor = loops.next();
      detach(executor, serve_connection(executor, std::move(socket), shared, timeouts));
    };
    for (const auto& listener : listeners_) {
      detach(loops_.next(), Listener::accept(listener, spread));
    }
  }

  void stop_accepting() override {
    for (const auto& listener : listeners_) listener->stop();
  }

 private:
  Loops& loops_;
  std::vector<std::shared_ptr<Listener>> listeners_;
  std::vector<std::string> urls_;
  Timeouts timeouts_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::bind(Loops& loops,
                                             const std::vector<std::string>& addresses,
                                             Timeouts timeouts) {
  if (addresses.empty()) return invalid_request("there is no address to listen on");
  std::vector<std::shared_ptr<Listener>> listeners;
  for (const std::string& address : addresses) {
    DSEC_ASSIGN(listeners.emplace_back(), Listener::bind(address));
  }
  return std::make_unique<ListeningServer>(loops, std::move(listeners), timeouts);
}

}  // namespace dsec::http
