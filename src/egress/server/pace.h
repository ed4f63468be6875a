#pragma once

#include <algorithm>

#include "base/units.h"

namespace dsec::egress {

// Gives out turns: a burst at once, and then one in each interval.
class Pace {
 public:
  Pace(int burst, std::chrono::milliseconds interval) : burst_(burst), interval_(interval) {}

  // When the turn comes. It is no further ahead than the most who can be `waiting` account for, or
  // turns that were given up would delay later ones for ever.
  Deadline take_turn(Deadline now, int waiting) {
    next_ = std::clamp(next_ + interval_, now - (burst_ * interval_), now + (waiting * interval_));
    return next_;
  }

 private:
  const int burst_;
  const std::chrono::milliseconds interval_;
  Deadline next_ = Deadline::min();
};

}  // namespace dsec::egress
