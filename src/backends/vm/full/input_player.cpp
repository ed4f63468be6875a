#include "backends/vm/full/input_player.h"

#include <sys/ioctl.h>

#include <climits>
#include <ranges>
#include <thread>

#include "backends/vm/patient_read.h"
#include "base/file.h"
#include "model/keys.h"

namespace dsec::backends {
namespace {

using Kind = DeviceEvent::Kind;

// Longer than a machine usually waits for its disk, with interrupts off.
constexpr int64_t unread_input_seconds = 90;
constexpr double unread_check_seconds = 0.001;

// The keyboard holds 16 bytes, and a key's press and release take at most five.
constexpr size_t most_keys_at_once = 3;

// libinput takes a button that changes again within 25 ms for a bouncing contact.
constexpr double least_button_seconds = 0.04;

class InputPlayer {
 public:
  InputPlayer(PcControl& control, const std::string& console, double delay,
              const MayGoOn& may_go_on)
      : control_(control), console_(console), delay_(delay), may_go_on_(may_go_on) {}

  // Before anything is sent.
  Result<> check_position(const InputAction& action) {
    if (!action.x || !action.y) return {};
    if (screen_.width == 0) {
      DSEC_ASSIGN(screen_, control_.screen_size());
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

  Result<> send(const std::vector<DeviceEvent>& events, double least_seconds) {
    DSEC_TRY(may_go_on_());
    DSEC_TRY(control_.send(events));
    std::this_thread::sleep_until(after_seconds(std::max(delay_, least_seconds)));
    return {};
  }

  Result<> await_keyboard() {
    return await_reading("keyboard", [&] { return control_.has_unread_keys(); });
  }

  Result<> await_reading(std::string_view device, const std::function<Result<bool>()>& has_unread) {
    const MayGoOn may_wait = for_at_most(unread_input_seconds, may_go_on_);
    for (;; std::this_thread::sleep_until(after_seconds(unread_check_seconds))) {
      DSEC_ASSIGN(const bool must_wait, has_unread());
      if (!must_wait) return {};
      if (const Result<> wanted = may_wait(); !wanted)
        return with_context(wanted.error(), concat("the machine does not read its ", device));
    }
  }

  // In pieces, so that only a machine that has stopped reading runs out of time.
  Result<> write_to_console(std::string_view bytes) {
    DSEC_ASSIGN(const Fd fifo, open_at(AT_FDCWD, console_, O_RDWR | O_NONBLOCK));
    for (size_t done = 0; done < bytes.size(); done += PIPE_BUF) {
      DSEC_TRY(write_patiently(fifo, bytes.substr(done, PIPE_BUF),
                               for_at_most(unread_input_seconds, may_go_on_)));
      DSEC_TRY(await_reading("serial console", [&]() -> Result<bool> {
        int unread = 0;
        DSEC_TRY(DSEC_SYS("ask a FIFO", ioctl(fifo.get(), FIONREAD, &unread)));
        return unread > 0;
      }));
    }
    return {};
  }

  PcControl& control_;
  const std::string& console_;
  double delay_;
  const MayGoOn& may_go_on_;
  ScreenSize screen_;
};

}  // namespace

Result<> play_input(const InputRequest& request, PcControl& control, const std::string& console,
                    const MayGoOn& may_go_on) {
  InputPlayer player(control, console, request.delay, may_go_on);
  for (const InputAction& action : request.actions) DSEC_TRY(player.check_position(action));
  for (const InputAction& action : request.actions) DSEC_TRY(player.play(action));
  return {};
}

}  // namespace dsec::backends
