#include "backends/vm/qemu/qmp.h"

#include <array>

#include "backends/vm/patient_read.h"
#include "jail/channel.h"

namespace dsec::backends {
namespace {

constexpr size_t longest_reply = 64 * KiB;

}  // namespace

Result<Qmp> Qmp::open(Fd socket, MayGoOn may_wait) {
  Qmp opened(std::move(socket), std::move(may_wait));
  DSEC_TRY(opened.order("qmp_capabilities"));
  return opened;
}

Result<> Qmp::send(std::string_view command, std::string_view arguments,
                   std::span<const int> descriptors) {
  return jail::send_message(
      socket_.get(), concat(R"({"execute":")", command, R"(","arguments":)", arguments, "}\n"),
      descriptors);
}

Result<> Qmp::order(std::string_view command, std::string_view arguments,
                    std::span<const int> descriptors) {
  DSEC_TRY(ask(command, arguments, descriptors));
  return {};
}

Result<std::string> Qmp::ask_in_words(std::string_view command) {
  return ask<std::string>("human-monitor-command", concat(R"({"command-line":")", command, "\"}"));
}

Result<bool> Qmp::await_event(int wake, int milliseconds) {
  if (std::exchange(has_had_event_, false)) return true;
  std::array<pollfd, 2> waits = {{{socket_.get(), POLLIN}, {wake, POLLIN}}};
  if (unread_.empty()) {
    DSEC_TRY(DSEC_SYS("poll", poll(waits.data(), waits.size(), milliseconds)));
    if (waits[0].revents == 0) return false;
  }
  DSEC_ASSIGN(const std::string text, next_line());
  note_event(text);
  return std::exchange(has_had_event_, false);
}

void Qmp::note_event(std::string_view text) {
  has_had_event_ = true;
  if (text.contains("BLOCK_IO_ERROR") && text.contains("File too large"))
    has_heard_of_size_limit_ = true;
}

Result<std::string> Qmp::next_line() {
  while (!unread_.contains('\n')) {
    if (unread_.size() > longest_reply) return platform_fault("QEMU's answer is too long");
    DSEC_TRY(read_patiently(socket_, 4 * KiB, unread_, may_wait_));
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

}  // namespace dsec::backends
