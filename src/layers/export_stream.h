#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string_view>

#include "async/stream.h"
#include "layers/job_pool.h"

namespace dsec::layers {

using WriteBytes = std::function<Result<>(std::string_view bytes)>;

// Runs `produce`, which blocks, on `pool`, and gives what it writes. The stream ends cleanly only
// if it succeeds. Its writes fail once the stream is dropped, or is left unread for minutes.
Task<Result<std::unique_ptr<ByteSource>>> stream_from(
    JobPool& pool, std::stop_token stop, std::function<Result<>(const WriteBytes&)> produce);

}  // namespace dsec::layers
