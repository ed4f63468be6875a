#pragma once

#include "layers/registry/transport.h"

namespace dsec::layers::registry {

// Leave to read one repository.
struct Grant {
  Authorization authorization;
  Deadline expires;
  bool helper_failed = false;  // so it is anonymous, and the next one may not be

  // The error for a denial, which is not the caller's fault if the helper failed.
  Failure denial(std::string message) const;
};

// Answers the challenge in a registry's 401, with the credentials that Docker's configuration has
// now. Where those are missing or broken it asks as no one, which is enough for a public image.
Result<Grant> obtain_grant(Transport& transport, const Address& registry,
                           const std::string& repository, const Reply& refusal,
                           const std::stop_token& stop);

}  // namespace dsec::layers::registry
