#include "layers/web/connection_pool.h"

#include <algorithm>
#include <new>

namespace dsec::layers::web {
namespace {

constexpr size_t most_idle = 64;

}  // namespace

ConnectionPool::ConnectionPool() {
  [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
}

std::unique_ptr<Connection> ConnectionPool::take(const std::string& origin) {
  {
    const std::scoped_lock lock(mutex_);
    const auto found = std::find_if(idle_.rbegin(), idle_.rend(),
                                    [&](const auto& idle) { return idle->origin == origin; });
    if (found != idle_.rend()) {
      std::unique_ptr<Connection> connection = std::move(*found);
      idle_.erase(std::next(found).base());
      return connection;
    }
  }
  auto connection = std::make_unique<Connection>();
  if (!connection->multi || !connection->easy) throw std::bad_alloc();
  connection->origin = origin;
  return connection;
}

void ConnectionPool::give_back(std::unique_ptr<Connection> connection) {
  std::unique_ptr<Connection> oldest;  // closed outside the lock
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(connection));
  if (idle_.size() <= most_idle) return;
  oldest = std::move(idle_.front());
  idle_.erase(idle_.begin());
}

}  // namespace dsec::layers::web
