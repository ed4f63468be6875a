#pragma once

#include "egress/protocol.h"

namespace dsec::egress {

using protocol::EventKind;

// One sandbox's events until the server fetches them. A flood becomes counts.
class EventBuffer {
 public:
  void add(EventKind kind, std::string_view subject, std::string_view detail, int64_t count = 1);
  std::vector<protocol::Event> take() { return std::exchange(events_, {}); }

 private:
  std::vector<protocol::Event> events_;
  std::array<int, names_of(EventKind{}).size()> listed_{};  // ever, by kind
};

}  // namespace dsec::egress
