#pragma once

#include <span>

#include "backends/vm/sparse_files.h"
#include "base/text.h"
#include "json/json.h"

namespace dsec::backends {

// The members that we read, of whichever object QEMU sends.
struct QmpDetails {
  std::string status;
  std::string desc;
  std::string error_desc;
  int64_t fdset_id = 0;

  static void fields(auto& self, auto&& visit) {
    visit("status", self.status);
    visit("desc", self.desc);
    visit("error-desc", self.error_desc);
    visit("fdset-id", self.fdset_id);
  }
};

template <class Value>
struct QmpLine {
  std::optional<Value> value;
  std::optional<QmpDetails> error;

  static void fields(auto& self, auto&& visit) {
    visit("return", self.value);
    visit("error", self.error);
  }
};

// A connection to one of QEMU's monitors. Every call blocks.
class Qmp {
 public:
  // `may_wait` is asked while QEMU does not answer.
  static Result<Qmp> open(Fd socket, MayGoOn may_wait);

  // `arguments` is a JSON object.
  template <class Value = QmpDetails>
  Result<Value> ask(std::string_view command, std::string_view arguments = "{}",
                    std::span<const int> descriptors = {}) {
    DSEC_TRY(send(command, arguments, descriptors));
    // Its greeting and its events have neither member.
    for (;;) {
      DSEC_ASSIGN(const std::string text, next_line());
      const auto line = json::parse<QmpLine<Value>>(text, json::Unknown::ignore);
      if (!line) return platform_fault("QEMU's answer makes no sense: " + quote(text));
      if (line->error)
        return platform_fault(concat("QEMU refused ", command, ": ", quote(line->error->desc)));
      if (line->value) return *line->value;
      note_event(text);
      DSEC_TRY(may_wait_());
    }
  }
  Result<> order(std::string_view command, std::string_view arguments = "{}",
                 std::span<const int> descriptors = {});
  // A command of the monitor for people, which has some that QMP lacks.
  Result<std::string> ask_in_words(std::string_view command);

  // Whether an event has come since the last call. Waits for one, or until `wake` is readable, for
  // at most `milliseconds`.
  Result<bool> await_event(int wake, int milliseconds);

  // Whether any event has said that a write met the limit on the size of files.
  bool has_heard_of_size_limit() const { return has_heard_of_size_limit_; }

  Result<> may_wait() const { return may_wait_(); }

 private:
  Qmp(Fd socket, MayGoOn may_wait) : socket_(std::move(socket)), may_wait_(std::move(may_wait)) {}

  Result<> send(std::string_view command, std::string_view arguments,
                std::span<const int> descriptors);
  Result<std::string> next_line();
  void note_event(std::string_view text);

  Fd socket_;
  MayGoOn may_wait_;
  std::string unread_;
  bool has_had_event_ = false;
  bool has_heard_of_size_limit_ = false;
};

}  // namespace dsec::backends
