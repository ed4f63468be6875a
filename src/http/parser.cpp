#include "http/parser.h"

#include <boost/beast/http/basic_parser.hpp>
#include <cstring>

#include "base/text.h"
#include "http/errors.h"

namespace dsec::http {
namespace {

namespace beast = boost::beast;
using Code = beast::error_code;
using Text = beast::string_view;

template <bool is_request>
class BeastParser final : public Parser, private beast::http::basic_parser<is_request> {
  using Base = beast::http::basic_parser<is_request>;

 public:
  explicit BeastParser(bool has_no_body) {
    // The reader sets both limits: Beast's for the head starts anew with each call.
    Base::header_limit(UINT32_MAX);
    Base::body_limit(boost::none);
    Base::skip(has_no_body);
    headers.reserve(8);
  }

  Result<size_t> put(std::string_view bytes) override {
    // Beast 1.81 fails an assertion when it gets the last chunk in smaller parts than this.
    constexpr std::string_view last_chunk = "0\r\n\r\n";
    if (is_chunked && body_bytes_ahead == 0 && bytes.size() < last_chunk.size()) return 0;
    size_t used = 0;
    if (!error_) used = Base::put(boost::asio::const_buffer(bytes.data(), bytes.size()), error_);
    if (error_ == beast::http::error::need_more) error_.clear();
    if (error_) return invalid_request(concat("not valid HTTP: ", error_.message()));
    return used;
  }

 private:
  void on_request_impl(beast::http::verb /*known*/, Text method_name, Text request_target,
                       int version, Code& /*error*/) override {
    method = method_name;
    target = request_target;
    is_http_1_0 = version == 10;
  }

  void on_response_impl(int code, Text /*reason*/, int version, Code& error) override {
    if (code < 100) error = beast::http::error::bad_status;
    status = code;
    is_http_1_0 = version == 10;
  }

  void on_field_impl(beast::http::field /*known*/, Text name, Text value,
                     Code& /*error*/) override {
    const bool is_trailer = head_done;
    if (!is_trailer) headers.push_back({std::string(name), std::string(value)});
    if (is_trailer && equal_ignoring_case(name, error_trailer_name)) error_trailer = value;
  }

  void on_header_impl(Code& error) override {
    // Beast would pass on bytes in a coding that nobody here undoes, or take them for a message.
    const auto coding = find_header(headers, "Transfer-Encoding");
    if (coding && !equal_ignoring_case(*coding, "chunked")) {
      error = beast::http::error::bad_transfer_encoding;
    }
    head_done = true;
    allows_keep_alive = Base::keep_alive();
    is_chunked = Base::chunked();
    ends_with_stream = Base::need_eof();
    if (const auto size = Base::content_length()) stated_body_size = *size;
    body_bytes_ahead = ends_with_stream ? UINT64_MAX : stated_body_size.value_or(0);
  }

  void on_body_init_impl(const boost::optional<uint64_t>& /*size*/, Code& /*error*/) override {}

  size_t on_body_impl(Text bytes, Code& /*error*/) override {
    const size_t count = std::min(bytes.size(), body_room.size());
    if (bytes.data() != body_room.data()) std::memcpy(body_room.data(), bytes.data(), count);
    body_room = body_room.subspan(count);
    body_bytes_ahead -= count;
    return count;
  }

  void on_chunk_header_impl(uint64_t size, Text /*extensions*/, Code& /*error*/) override {
    body_bytes_ahead = size;
  }

  size_t on_chunk_body_impl(uint64_t /*left*/, Text bytes, Code& error) override {
    return on_body_impl(bytes, error);
  }

  void on_finish_impl(Code& /*error*/) override { body_done = true; }

  Code error_;
};

}  // namespace

std::unique_ptr<Parser> Parser::for_request() { return std::make_unique<BeastParser<true>>(false); }

std::unique_ptr<Parser> Parser::for_response(bool answers_head_request) {
  return std::make_unique<BeastParser<false>>(answers_head_request);
}

}  // namespace dsec::http
