#pragma once

#include <array>

#include "base/result.h"
#include "model/fields.h"

// What is sent to a full VM's keyboard, mouse and serial console, and what that console gives.
namespace dsec {

enum class InputKind : uint8_t {
  press,
  key_down,
  key_up,
  type,
  move,
  click,
  button_down,
  button_up,
  scroll,
  console
};
constexpr auto names_of(InputKind /*tag*/) {
  return std::to_array<std::string_view>({"press", "key_down", "key_up", "type", "move", "click",
                                          "button_down", "button_up", "scroll", "console"});
}

enum class MouseButton : uint8_t { left, middle, right };
constexpr auto names_of(MouseButton /*tag*/) {
  return std::to_array<std::string_view>({"left", "middle", "right"});
}

// docs/fullvms.md says which fields each kind takes.
struct InputAction {
  InputKind kind = InputKind::press;
  std::string keys;  // as "ctrl+alt+t"
  Bytes text;
  std::optional<int64_t> x;  // pixels; unset: where the pointer is
  std::optional<int64_t> y;
  MouseButton button = MouseButton::left;
  int64_t count = 1;  // of presses or clicks, or of the wheel's steps, downwards unless negative

  static void fields(auto& self, auto&& visit) {
    visit("kind", self.kind);
    visit("keys", self.keys);
    visit("text", self.text);
    visit("x", self.x);
    visit("y", self.y);
    visit("button", self.button);
    visit("count", self.count);
  }
};

struct InputRequest {
  std::vector<InputAction> actions;
  double delay = 0.012;  // seconds between strokes

  static void fields(auto& self, auto&& visit) {
    visit("actions", self.actions);
    visit("delay", self.delay);
  }
};

Result<> validate(const InputRequest& request);

// Offsets count the bytes since the machine was made.
struct ConsoleOutput {
  Bytes data;
  int64_t start = 0;  // later than was asked for, if what came before has been dropped
  int64_t end = 0;

  static void fields(auto& self, auto&& visit) {
    visit("data", self.data);
    visit("start", self.start);
    visit("end", self.end);
  }
};

}  // namespace dsec
