#include "guest/capture.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>

namespace dsec::guest {
namespace {

constexpr size_t read_size = 64 * KiB;
constexpr size_t largest_backlog = MiB;

// Empties a pipe until its last writer has gone, so that the writer neither blocks nor dies.
void discard_from(Poller& poller, Fd pipe) {
  const auto watch = std::make_shared<Watch>(poller);
  watch->open(std::move(pipe), [watch] {
    constexpr int dev_null = STDOUT_FILENO;
    const ssize_t count = splice(watch->fd(), nullptr, dev_null, nullptr, MiB, SPLICE_F_NONBLOCK);
    if (count == 0 || (count < 0 && errno != EAGAIN)) watch->close();
  });
  watch->wait_for(EPOLLIN);
}

}  // namespace

Capture::Capture(Poller& poller, size_t limit, bool lossless)
    : poller_(poller),
      lossless_(lossless),
      streams_{{{OutputChannel::out, Watch(poller), OutputBuffer(limit)},
                {OutputChannel::err, Watch(poller), OutputBuffer(limit)}}} {}

Capture::~Capture() { take_followers(); }

void Capture::open(Fd out, Fd err, Poller::Handler on_end) {
  on_end_ = std::move(on_end);
  std::array sources = {std::move(out), std::move(err)};
  for (Stream& stream : streams_) {
    Fd& source = sources[static_cast<size_t>(stream.channel)];
    if (!source.is_open()) continue;
    stream.source.open(std::move(source), [this, &stream] {
      read_some(stream);
      pace();
      if (has_ended()) std::exchange(on_end_, nullptr)();
    });
  }
  pace();
}

size_t Capture::read_some(Stream& stream) {
  std::array<char, read_size> block;
  const ssize_t count = read(stream.source.fd(), block.data(), block.size());
  if (count <= 0) {
    // A terminal reports its end as EIO.
    if (count == 0 || errno != EAGAIN) stream.source.close();
    return 0;
  }
  const bool awaited = lossless_ || !followers_.empty();
  const size_t keep_from = lossless_ ? stream.delivered : stream.buffer.size();
  stream.buffer.append({block.data(), static_cast<size_t>(count)}, awaited ? keep_from : SIZE_MAX);
  send_new_output();
  return count;
}

bool Capture::catch_up() {
  for (Stream& stream : streams_) {
    // Bounded by what is there now, since a background job may write for ever. A terminal does not
    // count what is still on its way through the kernel.
    int waiting = 0;
    if (stream.source.is_open()) ioctl(stream.source.fd(), FIONREAD, &waiting);
    for (size_t taken = 0; stream.source.is_open() && taken <= waiting + (2 * read_size);) {
      const size_t count = read_some(stream);
      if (count == 0) break;
      taken += count;
    }
  }
  return has_ended();
}

void Capture::close() {
  for (Stream& stream : streams_) {
    if (stream.source.is_open()) discard_from(poller_, stream.source.release());
  }
  on_end_ = nullptr;
}

bool Capture::has_ended() const {
  return std::ranges::none_of(streams_, [](const Stream& each) { return each.source.is_open(); });
}

void Capture::add_follower(const CallPtr& call, OutputCursor cursor) {
  std::erase_if(followers_, [](const Follower& each) {
    if (!each.call->is_open()) each.call->on_relief(nullptr);
    return !each.call->is_open();
  });
  auto offset = [](int64_t given) { return static_cast<size_t>(std::max<int64_t>(given, 0)); };
  followers_.push_back({call, {offset(cursor.stdout_offset), offset(cursor.stderr_offset)}});
  call->on_relief([this] { pace(); });
  send_new_output();
  pace();
}

std::vector<CallPtr> Capture::take_followers() {
  std::vector<CallPtr> calls;
  for (Follower& follower : std::exchange(followers_, {})) {
    follower.call->on_relief(nullptr);
    calls.push_back(std::move(follower.call));
  }
  return calls;
}

void Capture::send_new_output() {
  for (Follower& follower : followers_) {
    for (Stream& stream : streams_) {
      if (!follower.call->is_open()) break;
      size_t& offset = follower.offsets[static_cast<size_t>(stream.channel)];
      for (const OutputBuffer::Span& span : stream.buffer.since(offset)) {
        for (size_t done = 0; done < span.bytes.size(); done += read_size) {
          const OutputChunk chunk = {.channel = stream.channel,
                                     .offset = static_cast<int64_t>(span.offset + done),
                                     .bytes = {std::string(span.bytes.substr(done, read_size))}};
          follower.call->send(wire::FrameType::output, wire::encode(chunk));
        }
      }
      // A follower that starts beyond the end only waits, and is no reader.
      if (offset <= stream.buffer.size()) offset = stream.delivered = stream.buffer.size();
    }
  }
}

void Capture::pace() {
  const bool follower_lags = std::ranges::any_of(
      followers_, [](const Follower& each) { return each.call->unsent_bytes() > largest_backlog; });
  for (Stream& stream : streams_) {
    const bool unread = lossless_ && stream.buffer.size() - stream.delivered > largest_backlog;
    stream.source.wait_for(follower_lags || unread ? 0 : uint32_t{EPOLLIN});
  }
}

void Capture::describe(CommandResult& result, bool with_bytes) const {
  const OutputBuffer& out = streams_[0].buffer;
  const OutputBuffer& err = streams_[1].buffer;
  result.stdout_size = static_cast<int64_t>(out.size());
  result.stderr_size = static_cast<int64_t>(err.size());
  result.truncated = out.truncated() || err.truncated();
  if (!with_bytes) return;
  result.stdout_data.data = out.head_and_tail();
  result.stderr_data.data = err.head_and_tail();
}

size_t Capture::bytes_held() const {
  return streams_[0].buffer.bytes_held() + streams_[1].buffer.bytes_held();
}

void Capture::forget() {
  for (Stream& stream : streams_) std::ignore = std::exchange(stream.buffer, OutputBuffer(0));
}

}  // namespace dsec::guest
