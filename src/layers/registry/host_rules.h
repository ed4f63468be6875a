#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "layers/registry/options.h"
#include "layers/web/url.h"

namespace dsec::layers::registry {

// Where a registry's API is.
struct Address {
  std::string registry;  // its name in references, and so in Docker's configuration
  std::string scheme;    // empty: HTTPS if it speaks that, else HTTP
  std::string authority;
  std::string path = "/v2/";  // what comes before a repository's name
  bool is_mirror = false;
};

// Which hosts a pull asks, and how. Looks nothing up.
class HostRules {
 public:
  static Result<HostRules> make(const RegistryOptions& options);

  // In the order in which to try them: the mirrors, then the registry itself.
  std::vector<Address> addresses_of(const std::string& registry) const;

  // Listed by the operator, so its certificate goes unchecked and it may use HTTP.
  bool is_insecure(const web::Url& url) const;

  // Whether a reply from `from` may send us to `to`, by a redirect or for a token.
  Result<> check_referral(const web::Url& from, const web::Url& to) const;

 private:
  bool is_listed(std::string_view authority) const;
  bool may_use_http(std::string_view authority) const;
  Result<> add_mirror(std::string_view setting);

  std::vector<std::string> insecure_;
  std::vector<std::pair<std::string, Address>> mirrors_;
};

// Never in the clear over a network, not even to an insecure registry.
bool may_carry_credentials(const web::Url& url);

}  // namespace dsec::layers::registry
