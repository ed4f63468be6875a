#include "http/writer.h"

#include <algorithm>
#include <array>
#include <boost/beast/http/status.hpp>
#include <charconv>
#include <memory>

#include "base/text.h"

namespace dsec::http {
namespace {

constexpr std::string_view line_end = "\r\n";
constexpr size_t longest_chunk_line = 18;
constexpr size_t usual_message_bytes = 512;

// Past this size a second write costs less than a copy.
constexpr size_t most_copied = 64 * KiB;

std::string chunk_line(size_t size) {
  std::array<char, longest_chunk_line> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(), size, 16).ptr;
  return concat(std::string_view(digits.data(), end), line_end);
}

}  // namespace

void MessageWriter::begin(const Request& request, Framing framing) {
  held_ = concat(request.method, " ", request.target, " HTTP/1.1\r\n");
  add_headers(request.headers, framing);
}

void MessageWriter::begin(const Response& response, Framing framing, bool last_on_connection) {
  namespace beast = boost::beast::http;
  const std::string_view reason = beast::obsolete_reason(beast::int_to_status(response.status));
  held_.clear();
  held_.reserve(usual_message_bytes);
  held_.append("HTTP/1.1 ").append(std::to_string(response.status)).append(" ");
  held_.append(reason).append(line_end);
  if (last_on_connection) held_ += "Connection: close\r\n";
  add_headers(response.headers, framing);
}

void MessageWriter::add_headers(const Headers& headers, Framing framing) {
  for (const Header& header : headers) {
    held_.append(header.name).append(": ").append(header.value).append(line_end);
  }
  if (framing.size) {
    held_.append("Content-Length: ").append(std::to_string(*framing.size)).append(line_end);
  }
  if (framing.chunked) held_ += "Transfer-Encoding: chunked\r\n";
  held_ += line_end;
  chunked_ = framing.chunked;
  has_sent_ = false;
}

Task<Result<>> MessageWriter::write(std::string_view bytes) {
  std::string first = std::exchange(held_, {});
  if (!first.empty() && bytes.size() <= most_copied) first += std::exchange(bytes, {});
  has_sent_ = true;
  Result<> written;
  if (!first.empty()) written = co_await stream_.write(first);
  if (written && !bytes.empty()) written = co_await stream_.write(bytes);
  if (!written) stream_failed_ = true;
  co_return written;
}

Task<Result<>> MessageWriter::send(std::string_view bytes) {
  if (!chunked_ || bytes.empty()) return write(bytes);
  held_.append(chunk_line(bytes.size())).append(bytes);
  return write(line_end);
}

Task<Result<>> MessageWriter::finish() { return write(chunked_ ? "0\r\n\r\n" : ""); }

Task<Result<>> MessageWriter::finish_with(const Header& trailer) {
  if (chunked_) held_ += concat("0\r\n", trailer.name, ": ", trailer.value, line_end, line_end);
  return write("");
}

Task<Result<>> MessageWriter::send_all(ByteSource& body) {
  // Room on both sides lets a chunk be framed where it lies.
  const auto buffer =
      std::make_unique_for_overwrite<char[]>(longest_chunk_line + piece_bytes + line_end.size());
  const std::span<char> room(buffer.get() + longest_chunk_line, piece_bytes);
  for (;;) {
    DSEC_CO_ASSIGN(const size_t count, co_await body.read(room));
    if (count == 0) co_return co_await finish();
    char* begin = room.data();
    char* end = begin + count;
    if (chunked_) {
      begin = std::ranges::copy_backward(chunk_line(count), begin).out;
      end = std::ranges::copy(line_end, end).out;
    }
    DSEC_CO_TRY(co_await write(std::string_view(begin, end)));
  }
}

}  // namespace dsec::http
