#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The text by which the guest drives an image's shell.
//
// The shell is interactive, since only then does it survive errors and can it be sent back to its
// prompt. Its stdin is the control socket, and its stdout and stderr are /dev/null. It also holds a
// memory file with the current script, and the directory with that script's two FIFOs. A script
// inherits none of these, so nothing that it prints or reads passes for control data by accident.
namespace dsec::guest {

// Makes the shell drop the rest of the script. SIGINT cannot: a shell carries on after a child that
// handled it.
inline constexpr int abandon_signal = 62;

class ShellDialect {
 public:
  explicit ShellDialect(std::string path);

  std::vector<std::string> argv() const;
  // POSIX shells name one digit only. In bash: clear of scripts' own, yet under any usual `ulimit
  // -n`.
  int script_fd() const { return is_bash_ ? 28 : 8; }
  int fifo_dir_fd() const { return script_fd() + 1; }

  // The start of a new shell's first script file.
  std::string startup() const;

  // A script file. An empty `err_fifo` merges the streams. `last_status` is what $? starts as.
  std::string script_file(std::string_view script, std::string_view out_fifo,
                          std::string_view err_fifo, int last_status) const;

  // Lines for the control socket. The first is answered with `run_taken`, and only then may the
  // second be sent, or busybox's applets would find it in their stdin buffer. It is a line of its
  // own to survive an interrupt, and is answered with "`serial` STATUS".
  static constexpr std::string_view run_taken = "taken";
  std::string run_line(int last_status) const;
  static std::string status_line(uint64_t serial);

  // A line to go before a script. With no value it unsets.
  static std::string change_variable(const std::string& name,
                                     const std::optional<std::string>& value);

 private:
  std::string hide_descriptors() const;

  std::string path_;
  bool is_bash_;
};

}  // namespace dsec::guest
