#pragma once

#include "base/text.h"

// Docker's clients send no token, but they show a certificate. One that its holder has made for
// itself carries the server's signature of its key, as its one name. So it needs no authority's key
// to issue, is no secret, and ends with the token that asked for the signature.
namespace dsec::api::docker {

inline constexpr std::string_view proof_scheme = "dsec:";

inline std::string purpose_of_key(std::string_view digest) {
  return concat("the Docker key ", digest);
}

}  // namespace dsec::api::docker
