#pragma once

#include "egress/index/shelf.h"
#include "egress/server/connection.h"
#include "egress/server/pipe_pool.h"
#include "egress/server/resolver.h"

namespace dsec::egress {

// Takes the sandboxes' connections and queries, a few from each in turn, and gives each that is
// allowed a thread. So the kernel shares the CPUs among them, and none waits for another. It must
// last as long as the process.
class Switchboard {
 public:
  explicit Switchboard(Fd epoll, size_t descriptor_limit)
      : epoll_(std::move(epoll)), descriptor_limit_(descriptor_limit) {}

  // Returns only on failure.
  Result<> run();

  Result<> add(const TenantPtr& tenant);
  void remove(const TenantPtr& tenant);

  Resolver& resolver() { return resolver_; }
  Shelf& shelf() { return shelf_; }

 private:
  bool accept_one(const TenantPtr& tenant);
  bool answer_one(const TenantPtr& tenant);
  // Leaves a socket's queries in its buffer until then.
  void rest(int fd, Deadline until);
  // Gives the milliseconds until the next is due, or -1.
  int wake_rested();
  bool admit(Connection& connection);
  void serve(Connection& connection);
  // False if the node has no room for a sandbox that already has `held` threads.
  bool start_thread(size_t held, std::function<void()> work);

  const Fd epoll_;
  const size_t descriptor_limit_;
  Resolver resolver_;
  PipePool pipes_;
  Shelf shelf_;
  std::atomic<size_t> threads_ = 0;
  std::multimap<Deadline, int> resting_;  // only for the thread of `run`

  std::mutex mutex_;
  std::map<int, TenantPtr> tenants_;  // by each of their two sockets
};

}  // namespace dsec::egress
