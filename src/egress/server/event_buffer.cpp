#include "egress/server/event_buffer.h"

#include <algorithm>

namespace dsec::egress {
namespace {

// Each entry costs the server a write. The journal has long stopped storing them by the second.
constexpr size_t most_waiting = 128;
constexpr int most_listed_of_a_kind = 4096;
constexpr size_t longest_text = 300;

}  // namespace

void EventBuffer::add(EventKind kind, std::string_view subject, std::string_view detail,
                      int64_t count) {
  subject = subject.substr(0, longest_text);
  detail = detail.substr(0, longest_text);
  int& listed = listed_.at(static_cast<size_t>(kind));
  const bool is_flood = events_.size() >= most_waiting || listed >= most_listed_of_a_kind;
  const auto alike = std::find_if(events_.rbegin(), events_.rend(), [&](const auto& event) {
    return event.kind == kind && (is_flood || (event.subject == subject && event.detail == detail));
  });
  if (alike != events_.rend()) {
    alike->count += count;
    return;
  }
  listed = std::min(listed + 1, most_listed_of_a_kind);
  events_.push_back({kind, std::string(subject), std::string(detail), count});
}

}  // namespace dsec::egress
