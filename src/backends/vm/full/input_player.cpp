#include "backends/vm/full/input_player.h"

#include <sys/ioctl.h>

#include <climits>
#include <ranges>
#include <thread>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "model/keys.h"

namespace dsec::backends {
namespace {

using Kind = DeviceEvent::Kind;

// For the machine to read what it was sent: one stroke, and all of a request. Only the time for
// which it runs counts. The first is longer than it usually waits for its disk, with interrupts
// off.
constexpr double longest_stroke_seconds = 90;
constexpr double longest_reading_seconds = 900;
constexpr double first_check_seconds = 0.001;
constexpr double longest_check_seconds = 0.05;

// The keyboard holds 16 bytes, and a key's press and release take at most five.
constexpr size_t most_keys_at_once = 3;

// libinput takes a button that changes again within 25 ms for a bouncing contact.
constexpr double least_button_seconds = 0.04;

void sleep_for(double seconds) { std::this_thread::sleep_until(after_seconds(seconds)); }

class InputPlayer {
 public:
  InputPlayer(const WithControl& with_control, const std::string& console, double delay)
      : with_control_(with_control), console_(console), delay_(delay) {}

  // Before anything is sent.
  Result<> check_position(const InputAction& action) {
    if (!action.x || !action.y) return {};
    if (screen_.width == 0) {
      DSEC_ASSIGN(screen_, ask<ScreenSize>(&PcControl::screen_size));
    }
    if (*action.x >= 0 && *action.x < screen_.width && *action.y >= 0 && *action.y < screen_.height)
      return {};
    return invalid_request(concat("(", *action.x, ", ", *action.y,
                                  ") is not on the screen, which is ", screen_.width, " by ",
                                  screen_.height));
  }

  Result<> play(const InputAction& action) {
    if (action.kind == InputKind::console) return write_to_console(action.text.data);
    if (action.kind == InputKind::type) {
      DSEC_ASSIGN(const auto chords, chords_to_type(action.text.data));
      for (const Chord& chord : chords) DSEC_TRY(strike(chord, true, true));
      return {};
    }
    if (action.x && action.y) DSEC_TRY(move_to(*action.x, *action.y));
    for (int64_t done = 0; done < std::abs(action.count); ++done) DSEC_TRY(play_once(action));
    return {};
  }

 private:
  Result<> play_once(const InputAction& action) {
    using enum InputKind;
    const InputKind kind = action.kind;
    if (kind == press || kind == key_down || kind == key_up) {
      DSEC_ASSIGN(const Chord chord, parse_chord(action.keys));
      return strike(chord, kind != key_up, kind != key_down);
    }
    if (kind == scroll) {
      const std::string_view wheel = action.count < 0 ? "wheel-up" : "wheel-down";
      return send({{Kind::button, wheel, true}, {Kind::button, wheel, false}},
                  least_button_seconds);
    }
    for (const bool is_down : {true, false}) {
      if (kind == click || kind == (is_down ? button_down : button_up))
        DSEC_TRY(send({{Kind::button, name_of(action.button), is_down}}, least_button_seconds));
    }
    return {};
  }

  // To the pixel's middle, so that the guest's rounding finds it again.
  Result<> move_to(int64_t x, int64_t y) {
    auto share = [](int64_t pixel, int64_t size) {
      return (static_cast<double>(pixel) + 0.5) / static_cast<double>(size);
    };
    return send(
        {{.kind = Kind::position, .x = share(x, screen_.width), .y = share(y, screen_.height)}},
        least_button_seconds);
  }

  // The last key goes down and up in one piece, so that a slow guest cannot take it for held.
  Result<> strike(const Chord& chord, bool goes_down, bool comes_up) {
    std::vector<DeviceEvent> events;
    for (const std::string_view key : chord) {
      if (goes_down) events.push_back({Kind::key, key, true});
    }
    for (const std::string_view key : std::views::reverse(chord)) {
      if (comes_up) events.push_back({Kind::key, key, false});
    }
    const size_t apart = chord.size() > most_keys_at_once ? chord.size() - 1 : 0;
    for (auto next = events.begin(), end = next; next != events.end(); next = end) {
      const bool is_middle =
          goes_down && comes_up && next == events.begin() + std::ssize(chord) - 1;
      end = apart == 0 ? events.end() : next + (is_middle ? 2 : 1);
      DSEC_TRY(await_keyboard());
      DSEC_TRY(send({next, end}, 0));
    }
    return await_keyboard();
  }

  template <class Value>
  Result<Value> ask(const std::function<Result<Value>(PcControl&)>& question) {
    Value answer{};
    DSEC_TRY(with_control_([&](PcControl& control) -> Result<> {
      DSEC_ASSIGN(answer, question(control));
      return {};
    }));
    return answer;
  }

  Result<> send(const std::vector<DeviceEvent>& events, double least_seconds) {
    for (;; sleep_for(longest_check_seconds)) {
      DSEC_ASSIGN(const bool was_sent,
                  ask<bool>([&](PcControl& control) { return control.send(events); }));
      if (was_sent) break;
    }
    sleep_for(std::max(delay_, least_seconds));
    return {};
  }

  Result<> await_keyboard() {
    return await_reading("keyboard", [&] { return ask<bool>(&PcControl::has_unread_keys); });
  }

  Result<> await_reading(std::string_view device, const std::function<Result<bool>()>& has_unread) {
    for (double waited = 0, pause = first_check_seconds;;
         pause = std::min(2 * pause, longest_check_seconds)) {
      DSEC_ASSIGN(const bool must_wait, has_unread());
      if (!must_wait) return {};
      sleep_for(pause);
      DSEC_ASSIGN(const PcState state, ask<PcState>(&PcControl::state));
      if (!state.is_running) continue;
      waited += pause;
      waited_in_all_ += pause;
      if (waited > longest_stroke_seconds || waited_in_all_ > longest_reading_seconds) {
        return caused_by(
            Cause::sandbox,
            system_failure(concat("wait for the machine to read its ", device), ETIMEDOUT));
      }
    }
  }

  Result<> write_to_console(std::string_view bytes) {
    DSEC_ASSIGN(const Fd fifo, open_at(AT_FDCWD, console_, O_RDWR | O_NONBLOCK));
    auto has_unread = [&]() -> Result<bool> {
      int unread = 0;
      DSEC_TRY(DSEC_SYS("ask a FIFO", ioctl(fifo.get(), FIONREAD, &unread)));
      return unread > 0;
    };
    DSEC_TRY(ask<PcState>(&PcControl::state));
    // An empty FIFO has room for a piece of this size.
    for (size_t done = 0;; done += PIPE_BUF) {
      DSEC_TRY(await_reading("serial console", has_unread));
      if (done >= bytes.size()) return {};
      DSEC_TRY(write_all(fifo.get(), bytes.substr(done, PIPE_BUF)));
    }
  }

  const WithControl& with_control_;
  const std::string& console_;
  double delay_;
  double waited_in_all_ = 0;
  ScreenSize screen_;
};

}  // namespace

Result<> play_input(const InputRequest& request, const WithControl& with_control,
                    const std::string& console) {
  InputPlayer player(with_control, console, request.delay);
  for (const InputAction& action : request.actions) DSEC_TRY(player.check_position(action));
  for (const InputAction& action : request.actions) DSEC_TRY(player.play(action));
  return {};
}

}  // namespace dsec::backends
