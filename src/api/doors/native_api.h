#pragma once

#include "api/native/api.h"
#include "service/client.h"

namespace dsec::api {

// The service interfaces for the front doors that speak others' protocols. Each call goes through
// the native API's own handler, in this process. So a door checks no rights or quotas of its own,
// and is the same on one machine and in a cluster.
class NativeApi {
 public:
  explicit NativeApi(const Services& services);

  const Services& services() const { return services_; }

  // Cheap enough to make for each request.
  Client client_for(std::string token) const;

 private:
  Services services_;
  std::shared_ptr<const http::Handler> handler_;
};

// For the `caller` arguments of a Client, which it does not send.
inline const Caller by_token;

}  // namespace dsec::api
