#pragma once

#include <future>
#include <mutex>

#include "base/units.h"
#include "egress/policy/site.h"

namespace dsec::egress {

enum class Lookup : uint8_t {
  exact,     // with no search domains: only the name that was allowed goes out
  brief,     // the same, for a name that a proxy will look up anyway: the host may have no DNS
  operators  // for a host that the settings name
};

// Looks names up on the host's side, for all sandboxes. Blocking, and safe from any thread.
class Resolver {
 public:
  // IPv4 comes first. A name that does not exist is `not_found`. `host` may be an address.
  Result<std::vector<Ip>> resolve(const Site& site, const std::string& host, Lookup kind);
  void forget();

 private:
  struct Answer {
    Result<std::vector<Ip>> addresses;
    Deadline expires;
  };
  static Answer ask(const Site& site, const std::string& name, Lookup kind);

  std::mutex mutex_;
  std::map<std::string, std::shared_future<Answer>> answers_;
};

}  // namespace dsec::egress
