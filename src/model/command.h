#pragma once

#include "base/error.h"
#include "base/units.h"
#include "model/fields.h"

namespace dsec {

// The process that runs a sandbox's entrypoint.
inline constexpr std::string_view main_process_id = "main";

// A main command that is started again is "main-2", and so on.
inline std::string main_process_of_run(int64_t run) {
  return std::string(main_process_id) + (run > 1 ? "-" + std::to_string(run) : "");
}
inline bool is_main_process(std::string_view id) {
  return id == main_process_id ||
         (id.starts_with("main-") && id.find_first_not_of("0123456789", 5) == id.npos);
}

// Docker's PATH, for an image that has none.
inline constexpr std::string_view default_search_path =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

struct TerminalSize {
  int64_t rows = 24;
  int64_t cols = 80;

  static void fields(auto& self, auto&& visit) {
    visit("rows", self.rows);
    visit("cols", self.cols);
  }
};

struct WatchSpec {
  bool recursive = false;

  static void fields(auto& self, auto&& visit) { visit("recursive", self.recursive); }
};

// A program (`argv`) or a script for a lasting shell (`script`).
struct CommandSpec {
  std::vector<std::string> argv;
  std::optional<std::string> script;
  std::string session = "default";  // names the shell that runs `script`
  std::optional<std::string> cwd;   // these four go with `argv` only
  StringMap env;
  std::optional<std::string> user;
  Bytes stdin_data;
  std::optional<double> timeout;
  bool merge_stderr = false;
  int64_t max_output_bytes = 4 * MiB;  // for each stream
  std::optional<std::string> id;       // the caller's name for the process, to kill it by
  std::optional<std::string> key;      // a repeat joins the run or gets its result
  // The rest are for a spawned `argv`. A terminal's input is always open.
  bool open_stdin = false;
  bool lossless = false;  // the process waits rather than have unread output dropped
  std::optional<TerminalSize> terminal;
  bool held = false;  // it starts when it is first followed or waited for
  // In the place of a program, the guest reports changes to the directory `cwd`; `argv` is a label.
  std::optional<WatchSpec> watch;

  static void fields(auto& self, auto&& visit) {
    visit("argv", self.argv);
    visit("script", self.script);
    visit("session", self.session);
    visit("cwd", self.cwd);
    visit("env", self.env);
    visit("user", self.user);
    visit("stdin", self.stdin_data);
    visit("timeout", self.timeout);
    visit("merge_stderr", self.merge_stderr);
    visit("max_output_bytes", self.max_output_bytes);
    visit("id", self.id);
    visit("key", self.key);
    visit("open_stdin", self.open_stdin);
    visit("lossless", self.lossless);
    visit("terminal", self.terminal);
    visit("held", self.held);
    visit("watch", self.watch);
  }
};

enum class Outcome : uint8_t { exited, signaled, timed_out, out_of_memory };
constexpr auto names_of(Outcome /*tag*/) {
  return std::to_array<std::string_view>({"exited", "signaled", "timed_out", "out_of_memory"});
}

// A stream past its limit keeps its first and last halves.
struct CommandResult {
  Outcome outcome = Outcome::exited;
  std::optional<int64_t> exit_code;  // 128+N after signal N; unset after a timeout
  std::optional<int64_t> signal;
  Bytes stdout_data;
  Bytes stderr_data;
  int64_t stdout_size = 0;
  int64_t stderr_size = 0;
  bool truncated = false;
  bool shell_ended = false;  // the session's next script gets a new shell
  double started_at = 0;     // Unix seconds; 0 from a guest that is too old to say
  double wall_seconds = 0;
  double cpu_seconds = 0;
  double stalled_seconds = 0;

  static void fields(auto& self, auto&& visit) {
    visit("outcome", self.outcome);
    visit("exit_code", self.exit_code);
    visit("signal", self.signal);
    visit("stdout", self.stdout_data);
    visit("stderr", self.stderr_data);
    visit("stdout_size", self.stdout_size);
    visit("stderr_size", self.stderr_size);
    visit("truncated", self.truncated);
    visit("shell_ended", self.shell_ended);
    visit("started_at", self.started_at);
    visit("wall_seconds", self.wall_seconds);
    visit("cpu_seconds", self.cpu_seconds);
    visit("stalled_seconds", self.stalled_seconds);
  }
};

struct ProcessInfo {
  std::string id;
  int64_t pid = 0;  // inside the sandbox; 0 while it is held
  std::vector<std::string> argv;
  bool terminal = false;
  bool running = true;
  std::optional<Outcome> outcome;
  std::optional<int64_t> exit_code;
  int64_t stdout_size = 0;  // so far
  int64_t stderr_size = 0;

  static void fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("pid", self.pid);
    visit("argv", self.argv);
    visit("terminal", self.terminal);
    visit("running", self.running);
    visit("outcome", self.outcome);
    visit("exit_code", self.exit_code);
    visit("stdout_size", self.stdout_size);
    visit("stderr_size", self.stderr_size);
  }
};

struct SignalRequest {
  int64_t signal = 15;  // goes to the process's group

  static void fields(auto& self, auto&& visit) { visit("signal", self.signal); }
};

enum class OutputChannel : uint8_t { out, err };
constexpr auto names_of(OutputChannel /*tag*/) {
  return std::to_array<std::string_view>({"out", "err"});
}

// Where to follow output from: the count of bytes already seen.
struct OutputCursor {
  int64_t stdout_offset = 0;
  int64_t stderr_offset = 0;

  static void fields(auto& self, auto&& visit) {
    visit("stdout_offset", self.stdout_offset);
    visit("stderr_offset", self.stderr_offset);
  }
};

// An offset beyond the previous chunk's end means that output was dropped.
struct OutputChunk {
  OutputChannel channel = OutputChannel::out;
  int64_t offset = 0;
  Bytes bytes;

  static void fields(auto& self, auto&& visit) {
    visit("channel", self.channel);
    visit("offset", self.offset);
    visit("bytes", self.bytes);
  }
};

}  // namespace dsec
