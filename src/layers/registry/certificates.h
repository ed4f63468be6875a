#pragma once

#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace dsec::layers::registry {

// Paths of PEM files; empty where there is none.
struct Certificates {
  std::string authorities;
  std::string client;
  std::string client_key;
  Fd joined;  // what `authorities` names, if there were several files
};

// From folders laid out as Docker's certs.d: HOST[:PORT]/*.crt, and NAME.cert with NAME.key. A
// registry's authorities also vouch for the hosts that it points to; its client key is its alone.
Result<Certificates> find_certificates(const std::vector<std::string>& roots,
                                       const std::string& authority, const std::string& registry);

}  // namespace dsec::layers::registry
