#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

// Blocking HTTP and HTTPS, for registries and stores.
namespace dsec::layers::web {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct FileRange {
  int fd = -1;
  uint64_t offset = 0;
  uint64_t size = 0;
};

struct Request {
  std::string method = "GET";
  std::string url;  // sent as it is, so already percent-encoded
  Headers headers;
  // The body is `file` if there is one. Either must outlive the call.
  std::string_view body;
  std::optional<FileRange> file;

  std::chrono::milliseconds connect_timeout{10'000};
  // The longest wait for a byte to move. Time in which the caller does not read is not counted.
  std::chrono::milliseconds stall_timeout{30'000};
  // Gives up with abandoned().
  std::stop_token stop;

  // PEM. Takes the place of $SSL_CERT_FILE, $CURL_CA_BUNDLE or the system's bundle.
  std::string ca_file;
  bool verify_certificate = true;
  std::string client_certificate_file;
  std::string client_key_file;
};

struct Head {
  int status = 0;
  Headers headers;  // names in lower case

  bool ok() const { return status >= 200 && status < 300; }
  // The first of that name, which is in lower case.
  std::optional<std::string> header(std::string_view name) const;
};

struct Response : Head {
  std::string body;
};

// A response whose body arrives as it is read. For one thread at a time. Dropping it before its
// end closes the connection.
class Download {
 public:
  virtual ~Download() = default;

  virtual const Head& head() const = 0;
  // Waits for at least one byte. Gives 0 at the end, and an error if the body was cut short; all
  // that came before the cut is given first.
  virtual Result<size_t> read(std::span<char> buffer) = 0;
  // What is left. More than `limit` bytes is an error.
  Result<std::string> read_all(size_t limit);
};

class ConnectionPool;

// Safe from any thread, and keeps connections alive between requests. It follows no redirect,
// decodes no Content-Encoding and retries nothing. It heeds the proxy variables, but not for
// loopback.
//
// A response of any status is a success. An error is a platform fault that names the host and no
// more of the URL, and is `retryable` if it may pass: a refused, reset or stalled connection, or a
// failed look-up. A failed TLS handshake has system_errno EPROTO, an untrusted certificate
// EKEYREJECTED. A bad URL or header is an invalid request.
class Client {
 public:
  Client();

  Result<Response> fetch(const Request& request, size_t body_limit) const;
  // Returns once the head has arrived. The download may outlive the client.
  Result<std::unique_ptr<Download>> open(const Request& request) const;

 private:
  std::shared_ptr<ConnectionPool> pool_;
};

}  // namespace dsec::layers::web
