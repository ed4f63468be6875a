#include "api/cluster/routes.h"
#include "api/native/authentication.h"
#include "api/native/routes.h"
#include "base/text.h"
#include "cluster/protocol.h"
#include "http/proxy.h"
#include "http/together.h"
#include "http/websocket.h"
#include "model/validate.h"

namespace dsec::api {
namespace {

using http::WebSocket;

struct PortPath {
  std::string path;

  static void fields(auto& self, auto&& visit) { visit("path", self.path); }
};

Result<int64_t> parse_port(std::string_view text) {
  const std::optional<int64_t> port = parse_number<int64_t>(text);
  if (!port) return bad_parameter("port", "a whole number", text);
  DSEC_TRY(validate_port(*port));
  return *port;
}

// Bytes both ways between a WebSocket and a port. An empty message ends one direction.
class Tunnel {
 public:
  Tunnel(WebSocket& socket, Duplex& port) : socket_(socket), port_(port) {}

  Task<> run() { return http::together(http::together(to_client(), to_port()), watch()); }

 private:
  Task<> to_client() {
    constexpr size_t message_bytes = 64 * KiB;
    const auto buffer = std::make_unique_for_overwrite<char[]>(message_bytes);
    const std::span<char> room(buffer.get(), message_bytes);
    for (;;) {
      const Result<size_t> count = co_await port_.read(room);
      if (!count) co_return socket_.abort();
      const std::string_view bytes(room.data(), *count);
      const Result<> sent = co_await socket_.send(WebSocket::Kind::binary, bytes);
      if (!sent) co_return;
      if (bytes.empty()) break;
    }
    co_await input_ended_.wait();
    port_.close();
    co_await socket_.close();
  }

  Task<> to_port() {
    for (;;) {
      const Result<WebSocket::Message> message = co_await socket_.receive();
      if (!message) co_return;
      if (message->kind != WebSocket::Kind::binary) co_return socket_.abort();
      if (input_ended_.is_set()) continue;
      if (message->data.empty()) {
        best_effort(co_await port_.finish_writing());
        input_ended_.set();
      } else {
        // What the port sent before it stopped reading is still delivered.
        const Result<> written = co_await port_.write(message->data);
        if (!written) input_ended_.set();
      }
    }
  }

  Task<> watch() {
    co_await socket_.wait_until_ended();
    input_ended_.set();
    port_.close();
  }

  WebSocket& socket_;
  Duplex& port_;
  Event input_ended_;
};

Task<Result<>> tunnel(Call& call) {
  DSEC_CO_ASSIGN(const int64_t number, parse_port(call.arguments.at(1)));
  DSEC_CO_TRY(WebSocket::check_handshake(call.exchange));
  DSEC_CO_ASSIGN(const auto port,
                 co_await call.services.sandboxes->connect(call.caller, call.sandbox(), number));
  co_return co_await serve_tunnel(call, *port);
}

Task<Result<>> sign_path(Call& call) {
  DSEC_CO_ASSIGN(const int64_t port, parse_port(call.arguments.at(1)));
  DSEC_CO_ASSIGN(const SandboxInfo sandbox,
                 co_await call.services.sandboxes->info(call.caller, call.sandbox()));
  if (const auto reason = sandbox.end_reason) {
    co_return sandbox_gone(concat("sandbox ", sandbox.id, " has ended: ", name_of(*reason)),
                           *reason);
  }
  const std::string signature =
      call.services.authenticator.sign_port(call.caller, sandbox.id, port);
  Result<PortPath> reply = PortPath{concat(proxy_root, sandbox.id, "/", port, "/", signature, "/")};
  co_return co_await call.reply_json(std::move(reply));
}

// A client that puts DSec's token on every request must not hand it to the sandbox, nor an API
// server its pass.
http::Headers without_tokens(http::Headers headers, const Authenticator& authenticator) {
  std::erase_if(headers, [&](const http::Header& header) {
    const std::string_view value = header.value;
    return http::equal_ignoring_case(header.name, cluster::pass_header) ||
           authenticator.is_token(value.substr(value.find_last_of(" \t") + 1));
  });
  return headers;
}

}  // namespace

Task<Result<>> serve_tunnel(Call& call, Duplex& far_end) {
  DSEC_CO_ASSIGN(const auto socket, co_await WebSocket::accept(call.exchange));
  Tunnel both_ways(*socket, far_end);
  co_await both_ways.run();
  co_return Result<>();
}

Task<Result<>> proxy_to_port(const Services& services, http::Exchange& exchange) {
  const http::Request& request = exchange.request();
  const std::string_view target = request.target;
  const auto parts = split(target.substr(0, target.find('?')).substr(proxy_root.size()), '/');
  if (parts.size() < 3) co_return unauthenticated("a proxy path needs its signature");
  const std::string sandbox(parts[0]);
  DSEC_CO_ASSIGN(const int64_t port, parse_port(parts[1]));
  const CredentialCheck check = [&] {
    return services.authenticator.check_port(sandbox, port, parts[2]);
  };
  DSEC_CO_ASSIGN(const Caller caller, co_await identify(services, check));
  if (services.front != nullptr)
    co_return co_await tunnel_to_node_of(*services.front, sandbox, exchange);

  const std::string_view prefix(target.data(), parts[2].data() + parts[2].size());
  const std::string_view rest = target.substr(prefix.size());
  http::Request inner = {.method = request.method,
                         .target = concat(rest.starts_with('/') ? "" : "/", rest),
                         .headers = without_tokens(request.headers, services.authenticator)};
  DSEC_CO_ASSIGN(const auto server, co_await services.sandboxes->connect(caller, sandbox, port));
  co_await http::proxy(exchange, std::move(inner), *server, prefix);
  co_return Result<>();
}

std::vector<Route> port_routes() {
  return {
      {"GET", "/v1/sandboxes/{id}/ports/{port}", sign_path},
      {"GET", "/v1/sandboxes/{id}/ports/{port}/tcp", tunnel},
  };
}

}  // namespace dsec::api
