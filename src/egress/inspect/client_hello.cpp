#include "egress/inspect/client_hello.h"

#include <optional>

namespace dsec::egress {
namespace {

constexpr size_t longest_hello = 16 << 10;
constexpr size_t most_records = 1024;
constexpr std::string_view handshake_record = "\x16\x03";
constexpr size_t server_name_extension = 0;

// Once it runs out it gives nothing, and stays failed.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes) {}

  std::string_view take(size_t count) {
    failed_ = failed_ || count > bytes_.size();
    const std::string_view taken = failed_ ? "" : bytes_.substr(0, count);
    bytes_ = failed_ ? "" : bytes_.substr(count);
    return taken;
  }
  size_t number(size_t width) {
    size_t value = 0;
    for (const unsigned char byte : take(width)) value = (value << 8) | byte;
    return value;
  }
  std::string_view block(size_t length_width) { return take(number(length_width)); }

  bool failed() const { return failed_; }
  bool is_empty() const { return bytes_.empty(); }
  bool ended_well() const { return is_empty() && !failed_; }

 private:
  std::string_view bytes_;
  bool failed_ = false;
};

// There must be at most one, or a server might choose another than we did.
std::optional<std::string_view> find_server_name(std::string_view body) {
  Reader hello(body);
  hello.take(2 + 32);  // version and random
  hello.block(1);      // session
  hello.block(2);      // ciphers
  hello.block(1);      // compression
  Reader extensions(hello.is_empty() ? "" : hello.block(2));
  std::string_view name;
  while (!extensions.is_empty()) {
    const size_t type = extensions.number(2);
    Reader extension(extensions.block(2));
    if (type != server_name_extension) continue;
    Reader names(extension.block(2));
    if (!name.empty() || names.number(1) != 0) return std::nullopt;
    name = names.block(2);
    if (name.empty() || !names.ended_well() || !extension.ended_well()) return std::nullopt;
  }
  if (!hello.ended_well() || !extensions.ended_well()) return std::nullopt;
  return name;
}

}  // namespace

ClientHello read_client_hello(std::string_view bytes) {
  ClientHello malformed = {ClientHello::State::malformed};
  std::string message;
  for (size_t count = 0; count < most_records; ++count) {
    if (!handshake_record.starts_with(bytes.substr(0, 2))) return malformed;
    Reader record(bytes);
    record.take(3);
    const size_t size = record.number(2);
    if (!record.failed() && (size == 0 || size > longest_hello)) return malformed;
    message += record.take(size);
    if (record.failed()) return {};
    bytes.remove_prefix(5 + size);

    Reader handshake(message);
    if (handshake.number(1) != 1) return malformed;
    const size_t length = handshake.number(3);
    if (length > longest_hello) return malformed;
    const std::string_view body = handshake.take(length);
    if (handshake.failed()) continue;
    const std::optional<std::string_view> name = find_server_name(body);
    return name ? ClientHello{ClientHello::State::whole, std::string(*name)} : malformed;
  }
  return malformed;
}

}  // namespace dsec::egress
