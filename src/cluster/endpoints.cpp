#include "cluster/endpoints.h"

#include <algorithm>

#include "auth/secrets.h"
#include "base/text.h"
#include "json/json.h"

namespace dsec::cluster {
namespace {

// As many as a node keeps.
constexpr size_t most_endpoints = 4096;

}  // namespace

void Endpoints::apply(std::string_view key, const std::string* value) {
  if (!key.starts_with(endpoints_prefix)) return;
  const std::lock_guard lock(mutex_);
  set_at_.erase(std::string(key));
  if (value != nullptr)
    set_at_.emplace(key, json::parse<EndpointRecord>(*value, json::Unknown::ignore)
                             .value_or(EndpointRecord())
                             .set_at);
}

std::optional<std::string> Endpoints::key_to_drop() {
  const std::lock_guard lock(mutex_);
  if (set_at_.size() <= most_endpoints) return std::nullopt;
  return std::ranges::min_element(set_at_, {}, [](const auto& each) { return each.second; })->first;
}

Task<Result<>> Endpoints::check_writable() {
  auto read = [&] { return store_.catch_up(); };
  co_return co_await worker_.run(read);
}

Task<Result<>> Endpoints::record(EndpointRecord endpoint) {
  const std::string key =
      concat(endpoints_prefix, hash_of_secret(concat(to_hex(endpoint.project), " ",
                                                     to_hex(endpoint.job), " ", endpoint.name)));
  endpoint.set_at = unix_seconds();
  auto write = [&]() -> Result<> {
    // One with no address stays too, for a node that was away to learn of.
    DSEC_TRY(store_.put(key, json::dump(endpoint)));
    const std::optional<std::string> oldest = key_to_drop();
    return oldest ? store_.erase(*oldest) : Result<>();
  };
  co_return co_await worker_.run(write);
}

}  // namespace dsec::cluster
