#pragma once

#include <condition_variable>
#include <semaphore>

#include "egress/index/fetcher.h"
#include "egress/index/package.h"

namespace dsec::egress {

// Recent listings, shared by all sandboxes: a group of rollouts asks for the same ones. Blocking,
// and safe from any thread.
class Shelf {
 public:
  using PackagePtr = std::shared_ptr<const Package>;

  // `not_found` if upstream has no such package; `overloaded` if the gateway has no room.
  Result<PackagePtr> get(Fetcher& fetcher, const Site& site, const Service& service,
                         const std::string& name);
  void forget();

 private:
  struct Entry {
    PackagePtr package;
    size_t bytes = 0;
    Deadline expires;
  };

  Result<Package> fetch(Fetcher& fetcher, const Site& site, const Service& service, Url url,
                        const std::string& name);
  void keep(const std::string& key, const PackagePtr& package);

  std::atomic<size_t> arriving_bytes_ = 0;
  std::counting_semaphore<> parsers_{4};  // a parsed document is several times its text
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  size_t bytes_ = 0;
  std::map<std::string, uint64_t> fetching_;  // each with its number
  uint64_t fetches_ = 0;
  std::condition_variable fetched_;
};

}  // namespace dsec::egress
