#include "api/docker/published_ports.h"

#include <boost/asio/this_coro.hpp>

#include "api/dashboard/port.h"
#include "async/event.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "http/address.h"
#include "http/together.h"
#include "json/json.h"

namespace dsec::api::docker {
namespace {

// The server may be root, and its callers are not.
constexpr int64_t lowest_host_port = 1024;

Result<PortBinding> within(PortBinding binding, const std::string& widest) {
  const bool is_any =
      binding.host_ip.empty() || binding.host_ip == "0.0.0.0" || binding.host_ip == "::";
  if (is_any) binding.host_ip = widest;
  if (binding.host_ip != widest && binding.host_ip != "127.0.0.1")
    return permission_denied(
        concat("ports are published only at ", widest, " (publish_address) and 127.0.0.1"));
  if (binding.host_port != 0 && binding.host_port < lowest_host_port)
    return permission_denied(concat("no port below ", lowest_host_port, " is published"));
  if (binding.host_port == dashboard::usual_port)
    return permission_denied(concat("the port ", binding.host_port, " is kept for the dashboard"));
  return binding;
}

Task<> pass_bytes(Duplex& from, Duplex& to) {
  std::string piece(64 * KiB, '\0');
  for (;;) {
    const Result<size_t> count = co_await from.read(piece);
    if (count == 0) co_return best_effort(co_await to.finish_writing());
    if (!count) break;
    const Result<> written = co_await to.write(std::string_view(piece).substr(0, *count));
    if (!written) break;
  }
  from.close();
  to.close();
}

Task<> carry_connection(Client client, std::string sandbox, int64_t port, Fd connection) {
  const Executor executor = co_await boost::asio::this_coro::executor;
  const auto outside = Socket::adopt(executor, std::move(connection));
  const auto inside = co_await client.sandboxes().connect(by_token, sandbox, port);
  if (outside && inside)
    co_await http::together(pass_bytes(**outside, **inside), pass_bytes(**inside, **outside));
}

}  // namespace

void PublishedPorts::restore() {
  const Result<std::string> text = read_file(AT_FDCWD, file_);
  auto earlier = json::parse<Listing<Publication>>(text.value_or("{}"), json::Unknown::ignore);
  if (!earlier) return log_warning(concat(quote(file_), ": ", earlier.error().message));
  for (Publication& each : earlier->items) {
    const Result<> opened = open(std::move(each));
    if (!opened)
      log_warning("a container's ports are no longer published: " + opened.error().message);
  }
}

Task<Result<>> PublishedPorts::publish(const Container& container, const std::string& widest,
                                       const std::string& token) {
  if (container.notes.bindings.empty()) co_return Result<>();
  Publication wanted = {container.info.id, container.main.run + 1, token};
  for (const PortBinding& binding : container.notes.bindings) {
    DSEC_CO_ASSIGN(wanted.bindings.emplace_back(), within(binding, widest));
  }
  close(wanted.sandbox);
  DSEC_CO_TRY(open(std::move(wanted)));
  co_await save();
  co_return Result<>();
}

Result<> PublishedPorts::open(Publication wanted) {
  for (PortBinding& binding : wanted.bindings) {
    const http::Address address = {.host = binding.host_ip,
                                   .port = static_cast<uint16_t>(binding.host_port)};
    auto listener = http::Listener::bind(http::authority_of(address));
    if (!listener) return with_context(listener.error(), "port is already allocated, or cannot be");
    DSEC_ASSIGN(const http::Address bound, http::parse_url((*listener)->url()));
    binding.host_port = bound.port;
    wanted.listeners.push_back(std::move(*listener));
  }
  const auto publication = std::make_shared<const Publication>(std::move(wanted));
  for (size_t index = 0; index < publication->bindings.size(); ++index) {
    auto carry = [this, sandbox = publication->sandbox, token = publication->token,
                  port = publication->bindings[index].port](Fd connection) {
      detach(loops_.next(),
             carry_connection(native_.client_for(token), sandbox, port, std::move(connection)));
    };
    detach(loops_.next(), http::Listener::accept(publication->listeners[index], std::move(carry)));
  }
  const std::lock_guard lock(mutex_);
  if (const PublicationPtr rival = std::exchange(by_sandbox_[publication->sandbox], publication)) {
    for (const auto& listener : rival->listeners) listener->stop();
  }
  detach(loops_.next(), close_at_exit(publication));
  return {};
}

bool PublishedPorts::close(const std::string& sandbox, const PublicationPtr& only) {
  const std::lock_guard lock(mutex_);
  const auto found = by_sandbox_.find(sandbox);
  if (found == by_sandbox_.end() || (only && found->second != only)) return false;
  for (const auto& listener : found->second->listeners) listener->stop();
  by_sandbox_.erase(found);
  return true;
}

Task<> PublishedPorts::withdraw(std::string sandbox) {
  if (close(sandbox)) co_await save();
}

Task<> PublishedPorts::close_at_exit(PublicationPtr publication) {
  Client client = native_.client_for(publication->token);
  const int64_t exited = 2 * publication->run;
  auto is_open = [&] {
    const std::lock_guard lock(mutex_);
    const auto found = by_sandbox_.find(publication->sandbox);
    return found != by_sandbox_.end() && found->second == publication;
  };
  for (SandboxInfo known = {.id = publication->sandbox};
       is_open() && !has_reached(known, exited);) {
    Result<SandboxInfo> now = co_await await_phase(client.sandboxes(), known, exited);
    if (now) {
      known = std::move(*now);
    } else if (now.error().code == ErrorCode::platform_fault ||
               now.error().code == ErrorCode::overloaded) {
      co_await sleep_until(after_seconds(1));
    } else {
      break;
    }
  }
  if (close(publication->sandbox, publication)) co_await save();
}

std::vector<PortBinding> PublishedPorts::of(const Container& container) const {
  const std::lock_guard lock(mutex_);
  const auto found = by_sandbox_.find(container.info.id);
  return container.main.running && found != by_sandbox_.end() ? found->second->bindings
                                                              : std::vector<PortBinding>();
}

Task<> PublishedPorts::save() {
  auto write = [this] {
    const std::lock_guard turn(saving_);
    Listing<Publication> all;
    std::unique_lock lock(mutex_);
    for (const auto& [sandbox, publication] : by_sandbox_) all.items.push_back(*publication);
    lock.unlock();
    return replace_file(AT_FDCWD, file_, json::dump(all), 0600);
  };
  const Result<> written = co_await native_.services().build_workers.run(write);
  if (!written)
    log_warning("published ports will not outlast this server: " + written.error().message);
}

}  // namespace dsec::api::docker
