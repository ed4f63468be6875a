#include "http/reader.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "http/errors.h"
#include "http/parser.h"

namespace dsec::http {
namespace {

constexpr size_t idle_capacity = 2 * KiB;
constexpr int max_interim_responses = 16;

// Smaller chunks go through the buffer, so that one system call gets many.
constexpr size_t smallest_chunk_read_in_place = 128 * KiB;

Failure cut_short() { return invalid_request("the connection ended before the message did"); }

}  // namespace

MessageReader::MessageReader(ByteSource& stream) : stream_(stream) { set_capacity(idle_capacity); }
MessageReader::~MessageReader() = default;

bool MessageReader::is_http_1_0() const { return parser_->is_http_1_0; }
bool MessageReader::allows_keep_alive() const { return parser_->allows_keep_alive; }
bool MessageReader::body_done() const { return parser_->body_done; }
const std::string& MessageReader::error_trailer() const { return parser_->error_trailer; }

std::optional<uint64_t> MessageReader::stated_body_size() const {
  return parser_->stated_body_size;
}

void MessageReader::set_capacity(size_t capacity) {
  if (capacity == capacity_) return;
  auto buffer = std::make_unique_for_overwrite<char[]>(capacity);
  std::ranges::copy(buffered(), buffer.get());
  end_ -= std::exchange(begin_, 0);
  buffer_ = std::move(buffer);
  capacity_ = capacity;
}

Task<Result<size_t>> MessageReader::fill() {
  std::memmove(buffer_.get(), buffered().data(), buffered().size());
  end_ -= std::exchange(begin_, 0);
  if (end_ == capacity_) set_capacity(capacity_ * 2);
  const std::span<char> room(buffer_.get() + end_, capacity_ - end_);
  DSEC_CO_ASSIGN(const size_t count, co_await stream_.read(room));
  end_ += count;
  co_return count;
}

bool MessageReader::rest() {
  parser_.reset();
  if (!buffered().empty()) return false;
  set_capacity(idle_capacity);
  return true;
}

Task<bool> MessageReader::wait_for_message() {
  if (!rest()) co_return true;
  const Result<size_t> count = co_await fill();
  co_return count.value_or(0) > 0;
}

Task<Result<>> MessageReader::read_head() {
  size_t allowance = max_head_bytes;
  for (;;) {
    DSEC_CO_ASSIGN(const size_t used, parser_->put(buffered().substr(0, allowance)));
    begin_ += used;
    allowance -= used;
    if (parser_->head_done) co_return Result<>();
    if (buffered().size() >= allowance) co_return too_large("the header", max_head_bytes);
    DSEC_CO_ASSIGN(const size_t count, co_await fill());
    if (count == 0) co_return cut_short();
  }
}

Task<Result<Request>> MessageReader::read_request() {
  parser_ = Parser::for_request();
  DSEC_CO_TRY(co_await read_head());
  co_return Request{.method = std::move(parser_->method),
                    .target = std::move(parser_->target),
                    .headers = std::move(parser_->headers)};
}

Task<Result<Response>> MessageReader::read_response(std::string_view method) {
  for (int interim = 0; interim <= max_interim_responses; ++interim) {
    parser_ = Parser::for_response(method == "HEAD");
    DSEC_CO_TRY(co_await read_head());
    if (parser_->status >= 200 || parser_->status == 101) {
      co_return Response{.status = parser_->status, .headers = std::move(parser_->headers)};
    }
  }
  co_return invalid_request("too many interim responses");
}

Result<> MessageReader::parse_buffered_body() {
  while (!parser_->body_done && !parser_->body_room.empty() && !buffered().empty()) {
    DSEC_ASSIGN(const size_t used, parser_->put(buffered()));
    begin_ += used;
    if (used > 0) continue;
    if (buffered().size() >= max_head_bytes) return too_large("a chunk's header", max_head_bytes);
    break;
  }
  return {};
}

Task<Result<size_t>> MessageReader::read_body_in_place() {
  const std::span<char> room =
      parser_->body_room.first(std::min(parser_->body_room.size(), parser_->body_bytes_ahead));
  DSEC_CO_ASSIGN(const size_t count, co_await stream_.read(room));
  if (count > 0) co_return parser_->put(std::string_view(room.data(), count));
  if (!parser_->ends_with_stream) co_return cut_short();
  parser_->body_done = true;
  co_return 0;
}

Task<Result<size_t>> MessageReader::read(std::span<char> buffer) {
  parser_->body_room = buffer;
  for (;;) {
    DSEC_CO_TRY(parse_buffered_body());
    const size_t produced = buffer.size() - parser_->body_room.size();
    if (produced > 0 || parser_->body_done) co_return produced;
    if (!parser_->is_chunked || parser_->body_bytes_ahead >= smallest_chunk_read_in_place) {
      co_return co_await read_body_in_place();
    }
    set_capacity(std::max(capacity_, piece_bytes));
    DSEC_CO_ASSIGN(const size_t count, co_await fill());
    if (count == 0) co_return cut_short();
  }
}

bool MessageReader::skip_buffered_body() {
  std::array<char, idle_capacity> dropped;
  for (;;) {
    parser_->body_room = dropped;
    const bool more = parse_buffered_body() && parser_->body_room.empty();
    parser_->body_room = {};
    if (!more) return parser_->body_done;
  }
}

Task<Result<size_t>> MessageReader::read_raw(std::span<char> buffer) {
  if (buffered().empty()) co_return co_await stream_.read(buffer);
  const size_t count = buffered().copy(buffer.data(), buffer.size());
  begin_ += count;
  co_return count;
}

Task<Result<std::string>> read_whole(ByteSource& body, std::optional<uint64_t> stated_size,
                                     size_t limit) {
  if (stated_size.value_or(0) > limit) co_return too_large("the body", limit);
  std::string whole;
  whole.reserve(stated_size.value_or(0));
  size_t size = 0;
  while (size != stated_size) {
    // Growing by pieces touches only memory that the peer has bytes for.
    const size_t step = stated_size ? *stated_size - size : std::max(size, idle_capacity);
    if (size == whole.size()) whole.resize(size + std::min(step, piece_bytes));
    const std::span<char> room = std::span(whole).subspan(size);
    DSEC_CO_ASSIGN(const size_t count, co_await body.read(room));
    if (count == 0) break;
    size += count;
    if (size > limit) co_return too_large("the body", limit);
  }
  whole.resize(size);
  co_return whole;
}

}  // namespace dsec::http
