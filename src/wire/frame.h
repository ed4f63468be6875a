#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "base/units.h"
#include "wire/codec.h"
#include "wire/messages.h"

namespace dsec::wire {

inline constexpr uint8_t protocol_version = 1;

// Two full output streams and their result.
inline constexpr size_t max_payload = 129 * MiB;
inline constexpr size_t max_data_payload = MiB;

struct FrameHeader {
  uint8_t version = protocol_version;
  FrameType type = FrameType::ok;
  uint16_t number = 0;  // counts each direction's frames from 0, and wraps
  uint32_t length = 0;  // of the payload that follows
};
inline constexpr size_t header_size = sizeof(FrameHeader);
static_assert(header_size == 8);

struct Frame {
  FrameType type = FrameType::ok;
  std::string payload;
};

// Numbers and checks the frames of one connection. It does no I/O.
class Framer {
 public:
  std::string header_for(FrameType type, size_t length);

  // `bytes` starts with the next header that the peer sent.
  Result<FrameHeader> accept_header(std::string_view bytes);

 private:
  uint16_t sent_ = 0;
  uint16_t received_ = 0;
};

}  // namespace dsec::wire
