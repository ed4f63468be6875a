#pragma once

#include "async/worker_pool.h"
#include "auth/authenticator.h"
#include "auth/directory.h"
#include "cluster/records.h"
#include "cluster/settings.h"
#include "meta/shared_store.h"

namespace dsec::cluster {

// Blocking. Nothing if no cluster has been founded there.
Result<std::optional<Charter>> read_charter(meta::Store& store);

// What either role has of etcd: a copy that it works from, and the way to change it.
class Replica {
 public:
  // `store` has a charter.
  Replica(const Settings& settings, meta::SharedStore& store, const Charter& charter);

  // Blocking. Loads the directory, and gives `on_change` the cluster's other keys.
  Result<> follow(const meta::SharedStore::OnChange& on_change);

  meta::SharedStore& store() { return store_; }
  Directory& directory() { return directory_; }
  const Authenticator& authenticator() const { return authenticator_; }
  // For calls of the store. It has one thread.
  WorkerPool& worker() { return worker_; }

  // Fails for all but the admin token once a revocation could have been missed for too long.
  Result<> check_is_current(const Caller& caller) const;
  bool is_in_touch() const;
  // For a credential that may be newer than the copy. Gives up quickly.
  Task<> catch_up();

  // The value of `pass_header`, and its check.
  std::string pass() const;
  Task<Result<>> check_pass(std::string_view pass);

  // The Authorization of the operator in a project.
  std::string authorization_in(const std::string& project) const;

  // Before the event loops are destroyed.
  void shut_down();

 private:
  meta::SharedStore& store_;
  double cached_seconds_;
  Directory directory_;
  Authenticator authenticator_;
  std::string secret_;
  std::mutex mutex_;
  std::optional<Event> next_reading_;
  WorkerPool worker_{1};
  WorkerPool reader_{1};
};

}  // namespace dsec::cluster
