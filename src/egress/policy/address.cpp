#include "egress/policy/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"

namespace dsec::egress {
namespace {

constexpr int v4_offset = 12;

bool share_prefix(const Ip& one, const Ip& other, int bits) {
  for (size_t index = 0; bits > 0; ++index, bits -= 8) {
    if ((one.bytes[index] ^ other.bytes[index]) >> std::max(8 - bits, 0) != 0) return false;
  }
  return true;
}

}  // namespace

Ip Ip::v4(uint32_t number) {
  Ip ip;
  ip.bytes[10] = ip.bytes[11] = 0xFF;
  number = htonl(number);
  std::memcpy(&ip.bytes[v4_offset], &number, sizeof number);
  return ip;
}

std::optional<Ip> Ip::parse(std::string_view text) {
  if (text.contains('\0')) return std::nullopt;
  const std::string whole(text);
  if (Ip ip = v4(0); inet_pton(AF_INET, whole.c_str(), &ip.bytes[v4_offset]) == 1) return ip;
  if (Ip ip; inet_pton(AF_INET6, whole.c_str(), ip.bytes.data()) == 1) return ip;
  return std::nullopt;
}

bool Ip::is_v4() const { return share_prefix(*this, v4(0), 8 * v4_offset); }

bool Ip::is_loopback() const { return is_v4() ? bytes[v4_offset] == 127 : *this == parse("::1"); }

uint32_t Ip::v4_number() const {
  uint32_t number = 0;
  std::memcpy(&number, &bytes[v4_offset], sizeof number);
  return ntohl(number);
}

std::string Ip::text() const {
  std::array<char, INET6_ADDRSTRLEN> out{};
  inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? v4_offset : 0], out.data(), out.size());
  return out.data();
}

std::pair<std::string_view, std::optional<std::string_view>> split_port(std::string_view text) {
  if (text.starts_with('[')) {
    if (text.ends_with(']')) return {text.substr(1, text.size() - 2), std::nullopt};
    const size_t end = text.find("]:");
    if (end != std::string_view::npos) return {text.substr(1, end - 1), text.substr(end + 2)};
  }
  if (std::ranges::count(text, ':') != 1) return {text, std::nullopt};
  const size_t colon = text.find(':');
  return {text.substr(0, colon), text.substr(colon + 1)};
}

Result<Peer> Peer::parse(std::string_view text) {
  const auto [host, rest] = split_port(text);
  const std::optional<Ip> ip = Ip::parse(host);
  const uint16_t port = parse_number<uint16_t>(rest.value_or("")).value_or(0);
  if (!ip || port == 0) return invalid_request(concat(quote(text), " is not IP:PORT"));
  return Peer{*ip, port};
}

Peer Peer::of(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    const auto& v4 = reinterpret_cast<const sockaddr_in&>(address);
    return {Ip::v4(ntohl(v4.sin_addr.s_addr)), ntohs(v4.sin_port)};
  }
  const auto& v6 = reinterpret_cast<const sockaddr_in6&>(address);
  Peer peer = {.port = ntohs(v6.sin6_port)};
  std::memcpy(peer.ip.bytes.data(), &v6.sin6_addr, peer.ip.bytes.size());
  return peer;
}

socklen_t Peer::fill(sockaddr_storage& address) const {
  if (ip.is_v4()) {
    const sockaddr_in v4 = {AF_INET, htons(port), {htonl(ip.v4_number())}};
    std::memcpy(&address, &v4, sizeof v4);
    return sizeof v4;
  }
  sockaddr_in6 v6 = {AF_INET6, htons(port)};
  std::memcpy(&v6.sin6_addr, ip.bytes.data(), ip.bytes.size());
  std::memcpy(&address, &v6, sizeof v6);
  return sizeof v6;
}

std::string Peer::text() const {
  return ip.is_v4() ? concat(ip.text(), ":", port) : concat("[", ip.text(), "]:", port);
}

std::optional<Ports> Ports::parse(std::string_view text) {
  if (text == "*") return Ports();
  const size_t dash = text.find('-');
  const uint16_t low = parse_number<uint16_t>(text.substr(0, dash)).value_or(0);
  const uint16_t high = parse_number<uint16_t>(text.substr(dash + 1)).value_or(0);
  if (low == 0 || high < low) return std::nullopt;
  return Ports{low, high};
}

Result<Range> Range::parse(std::string_view text) {
  const auto [network, rest] = split_port(text);
  const size_t slash = network.find('/');
  const std::optional<Ip> base = Ip::parse(network.substr(0, slash));
  const std::optional<Ports> ports = Ports::parse(rest.value_or("*"));
  const int width = network.contains(':') ? 128 : 32;
  const int bits = slash == std::string_view::npos
                       ? width
                       : parse_number<int>(network.substr(slash + 1)).value_or(-1);
  if (!base || !ports || bits < 0 || bits > width) {
    return invalid_request(concat(quote(text),
                                  " is not a range such as 192.0.2.0/24, 192.0.2.7:443 or ",
                                  "192.0.2.0/24:8000-8100"));
  }
  return Range{*base, 128 - width + bits, *ports};
}

// So that ::/0 means IPv6 alone.
bool Range::contains(const Ip& ip) const {
  return ip.is_v4() == base.is_v4() && share_prefix(base, ip, bits);
}

bool Range::overlaps(const Range& other) const {
  return (contains(other.base) || other.contains(base)) && ports.low <= other.ports.high &&
         other.ports.low <= ports.high;
}

Result<std::vector<Range>> parse_ranges(std::span<const std::string> texts) {
  std::vector<Range> ranges;
  for (const std::string& text : texts) {
    DSEC_ASSIGN(ranges.emplace_back(), Range::parse(text));
  }
  return ranges;
}

bool any_contains(std::span<const Range> ranges, const Peer& peer) {
  return std::ranges::any_of(ranges, [&](const Range& range) { return range.contains(peer); });
}

}  // namespace dsec::egress
