#include "layers/web/client.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "layers/web/transfer.h"

namespace dsec::layers::web {

std::optional<std::string> Head::header(std::string_view name) const {
  for (const auto& [each, value] : headers) {
    if (each == name) return value;
  }
  return std::nullopt;
}

Result<std::string> Download::read_all(size_t limit) {
  // The stated length is only a hint: it is the peer's word.
  const auto stated = parse_number<size_t>(head().header("content-length").value_or(""));
  std::string body;
  size_t room = std::min<size_t>(stated.value_or(4 * KiB), 8 * MiB) + 1;
  for (size_t filled = 0;;) {
    if (filled == body.size()) body.resize(filled + std::exchange(room, filled + room));
    DSEC_ASSIGN(const size_t count, read(std::span(body).subspan(filled)));
    filled += count;
    if (filled > limit) return platform_fault(concat("a reply is longer than ", limit, " bytes"));
    if (count > 0) continue;
    body.resize(filled);
    return body;
  }
}

Client::Client() : pool_(std::make_shared<ConnectionPool>()) {}

Result<Response> Client::fetch(const Request& request, size_t body_limit) const {
  DSEC_ASSIGN(const auto download, open(request));
  Response response{download->head(), {}};
  if (request.method == "HEAD") {
    char none = 0;
    DSEC_TRY(download->read({&none, 1}));
  } else {
    DSEC_ASSIGN(response.body, download->read_all(body_limit));
  }
  return response;
}

Result<std::unique_ptr<Download>> Client::open(const Request& request) const {
  DSEC_ASSIGN(Url url, parse_url(request.url));
  auto transfer = std::make_unique<Transfer>(pool_, std::move(url), request);
  DSEC_TRY(transfer->start(request));
  return transfer;
}

}  // namespace dsec::layers::web
