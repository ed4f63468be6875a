#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"

namespace dsec::egress {

// An IPv4 address is held in its mapped form, so that it has one spelling.
struct Ip {
  std::array<uint8_t, 16> bytes{};

  static Ip v4(uint32_t number);
  static std::optional<Ip> parse(std::string_view text);
  bool is_v4() const;
  bool is_loopback() const;
  uint32_t v4_number() const;
  std::string text() const;
  bool operator==(const Ip&) const = default;
};

struct Peer {
  Ip ip;
  uint16_t port = 0;

  // IP:PORT, or [IP]:PORT.
  static Result<Peer> parse(std::string_view text);
  static Peer of(const sockaddr& address);
  socklen_t fill(sockaddr_storage& address) const;
  std::string text() const;
  bool operator==(const Peer&) const = default;
};

struct Ports {
  uint16_t low = 1;
  uint16_t high = 65535;

  // 80, 8000-8100 or *.
  static std::optional<Ports> parse(std::string_view text);
  bool contains(uint16_t port) const { return port >= low && port <= high; }
};

struct Range {
  Ip base;
  int bits = 128;  // of the 128
  Ports ports;

  // ADDRESS[/BITS][:PORTS]. An IPv6 range that has ports goes in brackets.
  static Result<Range> parse(std::string_view text);
  bool contains(const Ip& ip) const;
  bool contains(const Peer& peer) const { return contains(peer.ip) && ports.contains(peer.port); }
  bool overlaps(const Range& other) const;
};

Result<std::vector<Range>> parse_ranges(std::span<const std::string> texts);
bool any_contains(std::span<const Range> ranges, const Peer& peer);

// Splits HOST[:REST], and takes off a host's brackets. A bare IPv6 address is all host.
std::pair<std::string_view, std::optional<std::string_view>> split_port(std::string_view text);

}  // namespace dsec::egress
