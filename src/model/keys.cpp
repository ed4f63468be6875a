#include "model/keys.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>

#include "base/text.h"

namespace dsec {
namespace {

constexpr size_t longest_chord = 6;
constexpr std::string_view own_names = "abcdefghijklmnopqrstuvwxyz0123456789";
constexpr std::string_view shifted_own_names = "ABCDEFGHIJKLMNOPQRSTUVWXYZ)!@#$%^&*(";

struct SignKey {
  std::string_view code;
  std::string_view signs;  // without shift, and with it
};
constexpr auto sign_keys = std::to_array<SignKey>({
    {"spc", " "},
    {"ret", "\n"},
    {"tab", "\t"},
    {"minus", "-_"},
    {"equal", "=+"},
    {"bracket_left", "[{"},
    {"bracket_right", "]}"},
    {"backslash", "\\|"},
    {"semicolon", ";:"},
    {"apostrophe", "'\""},
    {"grave_accent", "`~"},
    {"comma", ",<"},
    {"dot", ".>"},
    {"slash", "/?"},
});

// Each is a key's code, and then its other names. Names are matched without case, '_' or ' '.
constexpr auto named_keys = std::to_array<std::string_view>({
    "ctrl control controll ctrlleft controlleft",
    "ctrl_r controlr ctrlright controlright",
    "shift shiftl shiftleft",
    "shift_r shiftright",
    "alt altl altleft option",
    "alt_r altgr altright",
    "meta_l meta super superl win windows winleft cmd command",
    "meta_r superr winright",
    "compose menu apps contextmenu",
    "ret enter return",
    "esc escape",
    "spc space",
    "tab",
    "backspace",
    "delete del",
    "insert ins",
    "home",
    "end",
    "pgup pageup prior",
    "pgdn pagedown next",
    "up arrowup",
    "down arrowdown",
    "left arrowleft",
    "right arrowright",
    "caps_lock",
    "num_lock",
    "scroll_lock",
    "print printscreen prtsc",
    "sysrq",
    "pause break",
    "minus",
    "equal",
    "bracket_left",
    "bracket_right",
    "backslash",
    "semicolon",
    "apostrophe quote",
    "grave_accent grave backquote",
    "comma",
    "dot period",
    "slash",
    "f1",
    "f2",
    "f3",
    "f4",
    "f5",
    "f6",
    "f7",
    "f8",
    "f9",
    "f10",
    "f11",
    "f12",
    "kp_0",
    "kp_1",
    "kp_2",
    "kp_3",
    "kp_4",
    "kp_5",
    "kp_6",
    "kp_7",
    "kp_8",
    "kp_9",
    "kp_add",
    "kp_subtract",
    "kp_multiply",
    "kp_divide",
    "kp_decimal",
    "kp_enter",
    "volumeup",
    "volumedown",
    "audiomute volumemute",
});

std::string folded(std::string_view name) {
  std::string plain;
  for (const unsigned char letter : name) {
    if (letter != '_' && letter != ' ') plain += static_cast<char>(std::tolower(letter));
  }
  return plain;
}

std::optional<Chord> chord_of_sign(char sign) {
  if (const size_t at = own_names.find(sign); at != std::string_view::npos)
    return Chord{own_names.substr(at, 1)};
  if (const size_t at = shifted_own_names.find(sign); at != std::string_view::npos)
    return Chord{"shift", own_names.substr(at, 1)};
  for (const SignKey& key : sign_keys) {
    if (key.signs.contains(sign))
      return sign == key.signs[0] ? Chord{key.code} : Chord{"shift", key.code};
  }
  return std::nullopt;
}

std::optional<Chord> chord_of_name(std::string_view name, bool is_alone) {
  // People write "Ctrl+C", and mean no shift.
  if (name.size() == 1)
    return chord_of_sign(is_alone || std::isalpha(static_cast<unsigned char>(name[0])) == 0
                             ? name[0]
                             : folded(name)[0]);
  const std::string wanted = folded(name);
  if (wanted == "plus") return chord_of_sign('+');
  for (const std::string_view key : named_keys) {
    const std::vector<std::string_view> names = split(key, ' ');
    if (std::ranges::find(names, wanted, folded) != names.end()) return Chord{names.front()};
  }
  return std::nullopt;
}

}  // namespace

Result<Chord> parse_chord(std::string_view keys) {
  Chord chord;
  for (size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    // A name has at least one character, which may itself be '+'.
    end = keys.find('+', start + 1);
    const std::string_view name = keys.substr(start, end - start);
    const std::optional<Chord> part = chord_of_name(name, name.size() == keys.size());
    if (!part) {
      return invalid_request(
          concat("no key is called ", quote(name), "; keys are as \"enter\" or \"ctrl+shift+t\""));
    }
    for (const std::string_view code : *part) {
      if (std::ranges::count(chord, code) == 0) chord.push_back(code);
    }
    if (chord.size() > longest_chord)
      return invalid_request(concat("at most ", longest_chord, " keys can be pressed together"));
  }
  return chord;
}

Result<std::vector<Chord>> chords_to_type(std::string_view text) {
  std::vector<Chord> chords;
  for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(1)) {
    if (rest.starts_with("\r\n")) continue;
    std::optional<Chord> chord = chord_of_sign(rest[0] == '\r' ? '\n' : rest[0]);
    if (!chord) {
      size_t size = 1;
      while (size < std::min<size_t>(rest.size(), 4) && (rest[size] & 0xC0) == 0x80) ++size;
      return invalid_request(concat("a US keyboard has no key for ", quote(rest.substr(0, size)),
                                    ", so nothing was typed"));
    }
    chords.push_back(std::move(*chord));
  }
  return chords;
}

}  // namespace dsec
