#pragma once

#include "model/network.h"

namespace dsec::egress {

// What one sandbox may reach.
struct Access {
  NetworkRules rules;
  std::string job;  // from `job_key`; it says whose endpoints count
  StringMap peers;  // the addresses of its group, by plain name

  static void fields(auto& self, auto&& visit) {
    visit("rules", self.rules);
    visit("job", self.job);
    visit("peers", self.peers);
  }

  bool is_blank() const {
    return rules.services.empty() && rules.domains.empty() && rules.cidrs.empty() &&
           !rules.internet && peers.empty();
  }
};

// No name holds a NUL.
inline std::string job_key(const std::string& project, const std::string& job) {
  return project + '\0' + job;
}

}  // namespace dsec::egress
