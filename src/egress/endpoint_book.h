#pragma once

#include <set>

#include "egress/protocol.h"

namespace dsec::egress {

// Where jobs have pointed their endpoints, in a file of the state directory. Blocking.
class EndpointBook {
 public:
  static Result<EndpointBook> open(std::string path);

  // With no address it forgets. When the book is full, the oldest entry of a job that is not `busy`
  // makes room.
  Result<> point(const std::string& job, const std::string& endpoint,
                 const std::optional<std::string>& address, const std::set<std::string>& busy);
  protocol::Pointed pointed() const;

 private:
  struct Entry {
    std::string job;
    std::string endpoint;
    std::string address;

    static void fields(auto& self, auto&& visit) {
      visit("job", self.job);
      visit("endpoint", self.endpoint);
      visit("address", self.address);
    }
  };

  std::string path_;
  Listing<Entry> entries_;  // oldest first
};

}  // namespace dsec::egress
