#pragma once

#include "api/native/api.h"
#include "http/message.h"

namespace dsec::api {

// Who `check` says that a credential belongs to. In a cluster, one that is refused may be newer
// than this server's copy of etcd, and is checked again.
using CredentialCheck = std::function<Result<Caller>()>;
Task<Result<Caller>> identify(const Services& services, const CredentialCheck& check);

// Of the header Authorization.
Result<Caller> check_bearer(const Services& services, const http::Request& request);

}  // namespace dsec::api
