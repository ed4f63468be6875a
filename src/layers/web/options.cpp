#include "layers/web/options.h"

#include <sys/socket.h>

#include <cstdlib>

#include "base/text.h"

namespace dsec::layers::web {
namespace {

const char* variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

bool breaks_a_line(std::string_view text) {
  return text.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos;
}

Result<HeaderList> list_headers(const Headers& headers) {
  // Without the first, an upload waits a round trip for leave to go on.
  HeaderList list(curl_slist_append(nullptr, "Expect:"), curl_slist_free_all);
  for (const auto& [name, value] : headers) {
    if (breaks_a_line(name) || breaks_a_line(value)) {
      return invalid_request(concat("the header ", quote(name), " holds a line break"));
    }
    if (!list || curl_slist_append(list.get(), concat(name, ": ", value).c_str()) == nullptr) {
      return system_failure("libcurl", ENOMEM);
    }
  }
  return list;
}

void set_method(CURL* easy, const Request& request) {
  const uint64_t size = request.file ? request.file->size : request.body.size();
  if (request.method == "HEAD") {
    curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
  } else if (size > 0 || request.method == "PUT" || request.method == "POST") {
    curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(size));
  }
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request.method.c_str());
}

void set_proxy(CURL* easy, const Url& url) {
  curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  if (is_loopback(url.host)) {
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
  } else if (url.scheme == "http" && variable("http_proxy") == nullptr) {
    // libcurl reads every other proxy variable itself.
    curl_easy_setopt(easy, CURLOPT_PROXY, variable("HTTP_PROXY"));
  }
}

void set_trust(CURL* easy, const Request& request) {
  const char* file = request.ca_file.empty() ? variable("SSL_CERT_FILE") : request.ca_file.c_str();
  if (file == nullptr) file = variable("CURL_CA_BUNDLE");
  if (file != nullptr) curl_easy_setopt(easy, CURLOPT_CAINFO, file);
  if (const char* folder = variable("SSL_CERT_DIR")) curl_easy_setopt(easy, CURLOPT_CAPATH, folder);
  if (!request.client_certificate_file.empty()) {
    curl_easy_setopt(easy, CURLOPT_SSLCERT, request.client_certificate_file.c_str());
  }
  if (!request.client_key_file.empty()) {
    curl_easy_setopt(easy, CURLOPT_SSLKEY, request.client_key_file.c_str());
  }
  if (request.verify_certificate) return;
  curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
  curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
}

// Closed on exec from its first moment, since another thread may be starting a program.
curl_socket_t open_socket(void* /*unused*/, curlsocktype /*purpose*/, curl_sockaddr* address) {
  return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

}  // namespace

Result<HeaderList> set_options(CURL* easy, const Request& request, const Url& url) {
  DSEC_ASSIGN(HeaderList headers, list_headers(request.headers));
  curl_easy_setopt(easy, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
  // A connection for each transfer, so that one that is not being read holds up no other.
  curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(easy, CURLOPT_USERAGENT, "dsec");
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
  curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, 256L << 10);
  curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, 256L << 10);
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS,
                   static_cast<long>(request.connect_timeout.count()));
  set_method(easy, request);
  set_proxy(easy, url);
  set_trust(easy, request);
  return headers;
}

}  // namespace dsec::layers::web
