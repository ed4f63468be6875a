#pragma once

#include <memory>

#include "service/remote.h"

// The client's ends of the native API's streams.
namespace dsec {

Task<Result<std::unique_ptr<ByteSource>>> open_download(const Remote& remote, http::Target target);
Task<Result<std::unique_ptr<OutputStream>>> open_output(const Remote& remote, http::Target target);
Task<Result<std::unique_ptr<Duplex>>> open_tunnel(const Remote& remote, http::Target target);

}  // namespace dsec
