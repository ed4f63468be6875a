#include "service/protocol.h"

#include <endian.h>

#include <cstring>

namespace dsec::protocol {
namespace {

constexpr char stdout_channel = 1;
constexpr char stderr_channel = 2;
constexpr size_t chunk_head_bytes = 1 + sizeof(uint64_t);

}  // namespace

std::string encode_chunk(const OutputChunk& chunk) {
  std::string message(chunk_head_bytes, '\0');
  message[0] = chunk.channel == OutputChannel::out ? stdout_channel : stderr_channel;
  const uint64_t offset = htobe64(chunk.offset);
  std::memcpy(&message[1], &offset, sizeof offset);
  message += chunk.bytes.data;
  return message;
}

Result<OutputChunk> decode_chunk(std::string message) {
  if (message.size() < chunk_head_bytes ||
      (message[0] != stdout_channel && message[0] != stderr_channel)) {
    return platform_fault("the server sent a malformed piece of output");
  }
  uint64_t offset = 0;
  std::memcpy(&offset, &message[1], sizeof offset);
  const auto channel = message[0] == stdout_channel ? OutputChannel::out : OutputChannel::err;
  message.erase(0, chunk_head_bytes);
  return OutputChunk{.channel = channel,
                     .offset = static_cast<int64_t>(be64toh(offset)),
                     .bytes = {std::move(message)}};
}

}  // namespace dsec::protocol
