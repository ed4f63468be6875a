#pragma once

#include "meta/store.h"

namespace dsec::meta {

// A store that many processes use, and of which each can keep a copy up to date. A write is on a
// majority's disks when it returns. Without a majority, calls fail as retryable platform faults.
class SharedStore : public Store {
 public:
  // With no value if the key was erased. Called on the store's thread, and must not call the store.
  using OnChange = std::function<void(std::string_view key, const std::string* value)>;

  // Call it once. It gives all that has one of `prefixes` before it returns, and then each change.
  // A write of this process, and `exclusively`, wait until all changes before them have been given.
  virtual Result<> follow(std::vector<std::string> prefixes, OnChange on_change) = 0;
  // No change is given after this, and every call fails.
  virtual void close() = 0;

  // Of the last change that was given. It grows with every write. Does not block.
  virtual int64_t revision() const = 0;
  // Returns once every write that had returned anywhere has been given.
  virtual Result<> catch_up() = 0;
  // Since the copy was last known to be current. A few at most, unless the store is away.
  virtual double seconds_out_of_touch() const = 0;

  // `name` is present from now until `seconds` after the store last hears from this process, which
  // must be following. That costs no writes.
  virtual void stay_present(std::string name, int64_t seconds) = 0;
  virtual Result<bool> is_present(std::string_view name) = 0;
};

struct EtcdOptions {
  std::vector<std::string> urls;
  std::string prefix;   // of all its keys
  std::string tls_dir;  // with ca.crt, tls.crt and tls.key, for https
};

// Asks etcd nothing yet.
Result<std::unique_ptr<SharedStore>> open_etcd(const EtcdOptions& options);

}  // namespace dsec::meta
