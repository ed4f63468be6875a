#include "http/timed_stream.h"

#include <algorithm>
#include <boost/asio/steady_timer.hpp>

namespace dsec::http {
namespace {

constexpr size_t timed_piece_bytes = 1 * MiB;

}  // namespace

struct TimedStream::Watch : std::enable_shared_from_this<Watch> {
  Watch(const Executor& executor, std::unique_ptr<Duplex> watched)
      : stream(std::move(watched)), timer(executor) {}

  Deadline nearest() const { return std::min({read_due, write_due, end_due}); }

  void arm() {
    if (nearest() >= armed_for) return;
    armed_for = nearest();
    timer.expires_at(armed_for);
    timer.async_wait([weak = weak_from_this()](const boost::system::error_code& replaced) {
      const auto watch = weak.lock();
      if (watch && !replaced) watch->check();
    });
  }

  void check() {
    armed_for = never;
    nearest() <= Clock::now() ? stream->close() : arm();
  }

  std::unique_ptr<Duplex> stream;
  boost::asio::steady_timer timer;
  Deadline armed_for = never;
  Deadline read_due = never;
  Deadline write_due = never;
  Deadline end_due = never;
};

TimedStream::TimedStream(const Executor& executor, std::unique_ptr<Duplex> stream,
                         double write_seconds)
    : watch_(std::make_shared<Watch>(executor, std::move(stream))), write_seconds_(write_seconds) {}

void TimedStream::close_by(Deadline deadline) {
  watch_->end_due = std::min(watch_->end_due, deadline);
  watch_->arm();
}

Task<Result<size_t>> TimedStream::read(std::span<char> buffer) {
  watch_->read_due = read_deadline_;
  watch_->arm();
  Result<size_t> count = co_await watch_->stream->read(buffer);
  watch_->read_due = never;
  co_return count;
}

Task<Result<>> TimedStream::write(std::string_view bytes) {
  Result<> written;
  for (size_t done = 0; written && done < bytes.size(); done += timed_piece_bytes) {
    watch_->write_due = after_seconds(write_seconds_);
    watch_->arm();
    written = co_await watch_->stream->write(bytes.substr(done, timed_piece_bytes));
  }
  watch_->write_due = never;
  co_return written;
}

Task<Result<>> TimedStream::write_patiently(std::string_view bytes) {
  return watch_->stream->write(bytes);
}

Task<Result<>> TimedStream::finish_writing() { return watch_->stream->finish_writing(); }

void TimedStream::close() { watch_->stream->close(); }

}  // namespace dsec::http
