#pragma once

#include "api/e2b/call.h"

// Nothing is stored for any of these: each is a signature by the key that asked for it, and ends
// with that key.
namespace dsec::api::e2b {

// What a signature is for.
std::string envd_purpose(std::string_view sandbox);
std::string traffic_purpose(std::string_view sandbox);
// A sandbox's label has this one, to say in whose name calls that bring no token are made.
inline constexpr std::string_view owner_purpose = "e2b owner";

Task<Result<Caller>> check_api_key(const Door& door, std::string_view key);
Task<Result<Caller>> check_signed(const Door& door, std::string purpose,
                                  std::string_view signature);

struct Admitted {
  Caller caller;
  std::string sandbox;
};

// For a request to /files that an SDK has signed with a sandbox's token, and that names no sandbox.
Task<Result<Admitted>> check_signed_url(const Door& door, const Query& query, bool writes);

// For a port host that is called with no token.
Task<Result<Caller>> check_public_port(const Door& door, const std::string& sandbox);

}  // namespace dsec::api::e2b
