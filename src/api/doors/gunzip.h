#pragma once

#include "async/stream.h"

namespace dsec::api {

// What `packed` holds, which must outlast it. Anything but whole gzip is an invalid request.
std::unique_ptr<ByteSource> gunzip(ByteSource& packed);

}  // namespace dsec::api
