#include "egress/inspect/dns_message.h"

#include <netinet/in.h>

namespace dsec::egress {
namespace {

constexpr size_t header_size = 12;
// Short, so that a cache in the sandbox soon sees new rules.
constexpr uint32_t ttl_seconds = 5;

void put(std::string& out, uint32_t number, int width) {
  while (width-- > 0) out += static_cast<char>(number >> (8 * width));
}

uint16_t number_at(std::string_view bytes, size_t at) {
  return (static_cast<uint8_t>(bytes[at]) << 8) | static_cast<uint8_t>(bytes[at + 1]);
}

}  // namespace

std::optional<DnsQuery> DnsQuery::parse(std::string_view packet) {
  constexpr uint16_t response_or_opcode = 0xF800;
  if (packet.size() < header_size || (number_at(packet, 2) & response_or_opcode) != 0 ||
      number_at(packet, 4) != 1) {
    return std::nullopt;
  }
  DnsQuery query;
  size_t at = header_size;
  while (at < packet.size() && packet[at] != 0) {
    const auto length = static_cast<uint8_t>(packet[at]);
    if (length > 63 || at > header_size + 255) return std::nullopt;
    if (at > header_size) query.name += '.';
    query.name += packet.substr(at + 1, length);
    at += 1 + length;
  }
  if (at + 5 > packet.size()) return std::nullopt;
  query.type = number_at(packet, at + 1);
  query.echo = packet.substr(0, at + 5);
  return query;
}

std::string DnsQuery::answer(Verdict verdict, uint32_t address) const {
  constexpr uint16_t response_with_recursion = 0x8080;
  constexpr uint16_t recursion_desired = 0x0100;
  const bool has_record = verdict == Verdict::found && type == type_a;
  std::string out = echo.substr(0, 2);
  put(out,
      response_with_recursion | (number_at(echo, 2) & recursion_desired) |
          static_cast<uint8_t>(verdict),
      2);
  put(out, 1, 2);
  put(out, has_record ? 1 : 0, 2);
  put(out, 0, 4);
  out += echo.substr(header_size);
  if (!has_record) return out;
  put(out, 0xC000 | header_size, 2);  // the question's name
  put(out, type_a, 2);
  put(out, 1, 2);  // class IN
  put(out, ttl_seconds, 4);
  put(out, sizeof address, 2);
  put(out, address, 4);
  return out;
}

std::string udp_packet(uint32_t from, uint16_t from_port, uint32_t to, uint16_t to_port,
                       std::string_view payload) {
  std::string out;
  put(out, 0x45000000, 4);  // version and header size
  put(out, 0, 4);
  put(out, (64 << 24) | (IPPROTO_UDP << 16), 4);
  put(out, from, 4);
  put(out, to, 4);
  put(out, from_port, 2);
  put(out, to_port, 2);
  put(out, 8 + payload.size(), 2);
  put(out, 0, 2);  // no checksum
  return out += payload;
}

}  // namespace dsec::egress
