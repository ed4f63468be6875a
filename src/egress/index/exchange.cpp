#include "egress/index/exchange.h"

#include <charconv>

#include "base/lower_case.h"
#include "base/text.h"
#include "egress/inspect/http_head.h"

namespace dsec::egress {
namespace {

constexpr double idle_seconds = 120;
constexpr double stall_seconds = 120;
constexpr size_t bytes_per_turn = 256 * KiB;

std::string_view reason_for(int status) {
  if (status == 200) return "OK";
  if (status == 403) return "Forbidden";
  return status == 404 ? "Not Found" : "Bad Gateway";
}

std::string as_chunk(std::string_view bytes) {
  std::array<char, 16> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(), bytes.size(), 16).ptr;
  return concat(std::string_view(digits.begin(), end), "\r\n", bytes, "\r\n");
}

}  // namespace

Result<std::optional<std::string>> Exchange::next_request() {
  const Deadline deadline = after_seconds(idle_seconds);
  auto receive = [&] {
    return connection_.receive(connection_.socket(), unread_, 4 * KiB, deadline);
  };
  while (!is_last_) {
    DSEC_TRY(connection_.await_turn(Work::request));
    size_t end = unread_.find("\r\n\r\n");
    while (end == std::string::npos) {
      if (unread_.size() > longest_http_head || !may_start_http(unread_))
        return invalid_request("not HTTP");
      const size_t searched = unread_.size() - std::min<size_t>(unread_.size(), 3);
      if (!receive()) return std::nullopt;
      end = unread_.find("\r\n\r\n", searched);
    }
    const std::string text = unread_.substr(0, end + 4);
    unread_.erase(0, text.size());
    const std::optional<HttpHead> head = HttpHead::parse(text);
    if (!head) return invalid_request("not HTTP");
    has_replied_ = false;
    wants_body_ = head->method != "HEAD";
    is_last_ = head->version == "HTTP/1.0" || head->is_chunked ||
               lower_case(head->header("connection").value_or("")) == "close";
    // Such as npm's audit. A close with bytes unread would reset the connection under the reply.
    for (uint64_t left = head->body_size; left > 0;) {
      if (unread_.empty()) DSEC_TRY(receive());
      const size_t count = std::min<uint64_t>(left, unread_.size());
      unread_.erase(0, count);
      left -= count;
    }
    const std::string path = head->path();
    if (head->method == "GET" || head->method == "HEAD") return path.substr(0, path.find('?'));
    DSEC_TRY(reply_text(404, "this index serves only GET and HEAD"));
  }
  return std::nullopt;
}

// A client that has gone is no fault of upstream's.
Result<> Exchange::send(std::string_view bytes) {
  Result<> sent = connection_.send_all(connection_.socket(), bytes, stall_seconds);
  if (!sent) connection_.cut();
  return sent;
}

Result<> Exchange::send_head(int status, std::string_view type, std::optional<uint64_t> size) {
  has_replied_ = true;
  return send(concat("HTTP/1.1 ", status, " ", reason_for(status), "\r\nContent-Type: ", type,
                     "\r\nCache-Control: no-store\r\n", is_last_ ? "Connection: close\r\n" : "",
                     size ? concat("Content-Length: ", *size) : "Transfer-Encoding: chunked",
                     "\r\n\r\n"));
}

Result<> Exchange::reply(int status, std::string_view type, std::string_view body) {
  // A listing costs by its size to make, even for a HEAD.
  for (size_t turns = body.size() / bytes_per_turn; turns > 0; --turns) {
    if (!connection_.await_turn(Work::request)) connection_.cut();
    if (connection_.is_cut()) return system_failure("wait", ECANCELED);
  }
  DSEC_TRY(send_head(status, type, body.size()));
  return wants_body_ ? send(body) : Result<>();
}

Result<> Exchange::reply_text(int status, std::string_view text) {
  return reply(status, "text/plain", concat(text, "\n"));
}

Result<> Exchange::forward(Fetcher& fetcher, Fetcher::Order order) {
  constexpr std::string_view type = "application/octet-stream";
  order.wants_body = wants_body_;
  order.take = [&](const Fetcher::Answer& answer, std::string_view bytes) -> Result<> {
    if (!has_replied_) DSEC_TRY(send_head(200, type, answer.size));
    if (bytes.empty()) return {};
    return answer.size ? send(bytes) : send(as_chunk(bytes));
  };
  DSEC_ASSIGN(const Fetcher::Answer answer, fetcher.get(order));
  if (answer.status == 404 || answer.status == 410) return not_found("no such file");
  if (answer.status != 200)
    return platform_fault(concat(answer.url.host, " answered ", answer.status));
  if (!has_replied_) DSEC_TRY(send_head(200, type, answer.size));
  return answer.size || !wants_body_ ? Result<>() : send(as_chunk(""));
}

}  // namespace dsec::egress
