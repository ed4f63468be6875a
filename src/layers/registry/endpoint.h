#pragma once

#include <map>
#include <mutex>

#include "layers/registry/grant.h"

namespace dsec::layers::registry {

// A registry or a mirror, with what has been learnt about it. Safe from any thread.
class Endpoint {
 public:
  Endpoint(std::shared_ptr<Transport> transport, Address address)
      : transport_(std::move(transport)), address_(std::move(address)), scheme_(address_.scheme) {}

  const Address& address() const { return address_; }

  // One attempt at REPOSITORY/`path`, with a login if it asks for one. Gives only a success.
  Result<Reply> get(const std::string& repository, const std::string& path,
                    const web::Headers& headers, const std::stop_token& stop);

  // A mirror that failed is passed over for a minute, so that each pull need not find out again.
  void set_aside();
  bool is_set_aside();

 private:
  Result<std::string> scheme(const std::stop_token& stop);
  Result<Reply> send_with_login(const std::string& repository, const web::Request& request);
  void notice_new_logins(const std::string& host);
  std::optional<Grant> known_grant(const std::string& key);
  void keep_grant(const std::string& key, const std::optional<Grant>& grant);

  std::shared_ptr<Transport> transport_;
  const Address address_;

  std::mutex mutex_;
  std::string scheme_;
  Deadline set_aside_until_;
  std::string config_digest_;  // of the Docker configuration from which the grants came
  std::map<std::string, Grant> grants_;
};

}  // namespace dsec::layers::registry
