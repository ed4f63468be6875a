#include "http/server.h"

#include "async/stream.h"
#include "base/log.h"
#include "http/exchange.h"
#include "http/listener.h"
#include "http/tls.h"

namespace dsec::http {
namespace {

Task<> serve_connection(Executor executor, Fd connection, std::shared_ptr<const Handler> handler,
                        Timeouts timeouts, std::shared_ptr<const Tls> tls, bool is_unix) {
  Beneath beneath = {.socket = connection.get(), .is_unix = is_unix};
  Result<std::unique_ptr<Socket>> socket = Socket::adopt(executor, std::move(connection));
  if (!socket) {
    log_warning(socket.error().message);
    co_return;
  }
  Result<std::unique_ptr<Duplex>> stream;
  if (tls) {
    stream = co_await tls->accept(std::move(*socket), after_seconds(timeouts.head_seconds));
  } else {
    stream = std::move(*socket);
  }
  if (!stream) co_return;
  if (tls) beneath.key = tls->client_key_of(**stream);
  co_await Exchange::serve(std::move(*stream), *handler, timeouts, std::move(beneath));
}

bool is_tcp(const Listener& listener) { return listener.url().starts_with("http:"); }

class ListeningServer final : public Server {
 public:
  ListeningServer(Loops& loops, std::vector<std::shared_ptr<Listener>> listeners, Timeouts timeouts,
                  std::shared_ptr<const Tls> tls)
      : loops_(loops), listeners_(std::move(listeners)), timeouts_(timeouts), tls_(std::move(tls)) {
    for (const auto& listener : listeners_) {
      std::string& url = urls_.emplace_back(listener->url());
      if (tls_ && is_tcp(*listener)) url.insert(url.find(':'), "s");
    }
  }

  ~ListeningServer() override { ListeningServer::stop_accepting(); }

  const std::vector<std::string>& urls() const override { return urls_; }

  void start(Handler handler) override {
    const auto shared = std::make_shared<const Handler>(std::move(handler));
    for (const auto& listener : listeners_) {
      const auto spread = [&loops = loops_, timeouts = timeouts_, shared,
                           is_unix = !is_tcp(*listener),
                           tls = is_tcp(*listener) ? tls_ : nullptr](Fd socket) {
        const Executor executor = loops.next();
        detach(executor,
               serve_connection(executor, std::move(socket), shared, timeouts, tls, is_unix));
      };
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
  std::shared_ptr<const Tls> tls_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::bind(Loops& loops,
                                             const std::vector<std::string>& addresses,
                                             Timeouts timeouts, std::shared_ptr<const Tls> tls) {
  if (addresses.empty()) return invalid_request("there is no address to listen on");
  std::vector<std::shared_ptr<Listener>> listeners;
  for (const std::string& address : addresses) {
    DSEC_ASSIGN(listeners.emplace_back(), Listener::bind(address));
  }
  return std::make_unique<ListeningServer>(loops, std::move(listeners), timeouts, std::move(tls));
}

}  // namespace dsec::http
