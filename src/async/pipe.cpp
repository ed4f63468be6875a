#include "async/pipe.h"

#include <cerrno>
#include <optional>

#include "async/event.h"

namespace dsec {
namespace {

// One direction. It is never both empty and full, so only one side waits at a time.
struct Lane {
  std::string bytes;
  size_t taken = 0;
  bool writer_has_finished = false;
  bool writer_has_closed = false;
  bool reader_has_closed = false;
  std::optional<Event> change;

  Task<bool> await_change() {
    if (!change) change.emplace();
    return change->wait();
  }

  void announce_change() {
    if (const std::optional<Event> awaited = std::exchange(change, std::nullopt)) awaited->set();
  }
};

using LanePtr = std::shared_ptr<Lane>;

// These hold the lane, since its end may be destroyed while they wait.
Task<Result<size_t>> read_lane(LanePtr lane, std::span<char> buffer) {
  while (lane->bytes.empty() && !lane->writer_has_finished && !lane->reader_has_closed &&
         !buffer.empty())
    co_await lane->await_change();
  if (lane->reader_has_closed) co_return system_failure("read", ECANCELED);
  const size_t count = lane->bytes.copy(buffer.data(), buffer.size(), lane->taken);
  lane->taken += count;
  if (lane->taken == lane->bytes.size()) {
    lane->bytes.clear();
    lane->taken = 0;
    lane->announce_change();
  }
  co_return count;
}

Task<Result<>> write_lane(LanePtr lane, std::string_view bytes) {
  for (;;) {
    if (lane->writer_has_closed) co_return system_failure("write", ECANCELED);
    if (lane->writer_has_finished || lane->reader_has_closed)
      co_return system_failure("write", EPIPE);
    const std::string_view fitting = bytes.substr(0, pipe_capacity - lane->bytes.size());
    lane->bytes += fitting;
    bytes.remove_prefix(fitting.size());
    if (!fitting.empty()) lane->announce_change();
    if (bytes.empty()) co_return Result<>();
    co_await lane->await_change();
  }
}

class PipeEnd final : public Duplex {
 public:
  PipeEnd(LanePtr in, LanePtr out) : in_(std::move(in)), out_(std::move(out)) {}
  ~PipeEnd() override { close(); }

  Task<Result<size_t>> read(std::span<char> buffer) override { return read_lane(in_, buffer); }
  Task<Result<>> write(std::string_view bytes) override { return write_lane(out_, bytes); }

  Task<Result<>> finish_writing() override {
    out_->writer_has_finished = true;
    out_->announce_change();
    co_return Result<>();
  }

  void close() override {
    in_->reader_has_closed = out_->writer_has_closed = out_->writer_has_finished = true;
    in_->announce_change();
    out_->announce_change();
  }

 private:
  LanePtr in_;
  LanePtr out_;
};

}  // namespace

std::pair<std::unique_ptr<Duplex>, std::unique_ptr<Duplex>> make_memory_pipe() {
  const auto there = std::make_shared<Lane>();
  const auto back = std::make_shared<Lane>();
  return {std::make_unique<PipeEnd>(back, there), std::make_unique<PipeEnd>(there, back)};
}

}  // namespace dsec
