#include "wire/frame.h"

#include <cerrno>

#include "base/text.h"

namespace dsec::wire {

Failure malformed(std::string_view what) { return system_failure(what, EPROTO); }

std::string Framer::header_for(FrameType type, size_t length) {
  const FrameHeader header = {
      .type = type, .number = sent_++, .length = static_cast<uint32_t>(length)};
  return {reinterpret_cast<const char*>(&header), header_size};
}

Result<FrameHeader> Framer::accept_header(std::string_view bytes) {
  FrameHeader header;
  if (bytes.size() < header_size) return malformed("a short frame header");
  std::memcpy(&header, bytes.data(), header_size);
  if (header.version != protocol_version) {
    return malformed(concat("a frame of version ", int{header.version}));
  }
  if (header.number != received_++) return malformed("a frame out of order");
  if (header.length > (header.type == FrameType::data ? max_data_payload : max_payload)) {
    return malformed(concat("a frame of ", header.length, " bytes"));
  }
  return header;
}

}  // namespace dsec::wire
