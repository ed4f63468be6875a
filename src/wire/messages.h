#pragma once

#include "model/command.h"
#include "model/fields.h"
#include "model/files.h"

namespace dsec::wire {

// A connection carries one call: a request frame, then the replies listed here. `error` (an Error)
// can stand for any reply and ends the call. The numbers are part of the protocol.
enum class FrameType : uint8_t {
  ok = 1,
  error = 2,
  data = 3,    // raw bytes
  end = 4,     // closes a run of `data` frames
  output = 5,  // OutputChunk

  configure = 16,  // GuestConfig -> ok
  watch = 17,      // -> ok; then silence for as long as the guest lives
  activity = 18,   // -> ok(Activity)
  // -> ok; then no time counts against a timeout while this call is open or the workload is frozen
  stop_clock = 19,
  set_network_env = 20,  // StringMap -> ok; it replaces GuestConfig's

  run = 32,        // RunRequest -> ok(CommandReport)
  spawn = 33,      // CommandSpec -> ok(ProcessInfo)
  processes = 34,  // -> ok(Listing<ProcessInfo>)
  wait = 35,       // ProcessRequest -> ok(CommandReport)
  follow = 36,     // ProcessRequest -> ok, output..., ok(CommandReport without output)
  feed = 37,       // ProcessRequest -> ok, once the process has taken the input
  signal = 38,     // ProcessRequest -> ok
  resize = 39,     // ProcessRequest -> ok
  kill = 40,       // ProcessRequest -> ok, once the whole tree is gone
  process = 41,    // ProcessRequest -> ok(ProcessInfo)
  kill_all = 42,   // -> ok(Survivors); it spares only the workers of file and port calls

  stat = 48,        // FileRequest -> ok(FileInfo)
  list_dir = 49,    // FileRequest -> ok(Listing<FileInfo>)
  move = 50,        // FileRequest -> ok
  remove = 51,      // FileRequest -> ok
  read_file = 52,   // FileRequest -> ok, data..., end
  write_file = 53,  // FileRequest, data..., end -> ok
  download = 54,    // as read_file, of a tar
  upload = 55,      // as write_file, of a tar
  connect = 56,     // PortRequest -> ok; then the connection is the TCP stream, unframed

  // To dsec-init, or what stands in its place in a full VM; see machine.h.
  freeze = 64,      // -> ok, once the sandbox's processes stand still
  wake = 65,        // -> ok; Wake -> ok, once they run again
  gauge = 66,       // -> ok(MachineGauge)
  read_disk = 67,   // -> disk_entry and data..., end
  disk_entry = 68,  // DiskEntry
  sync = 69,        // -> ok, once a full VM has written out what it had cached
};

// What commands get unless they say otherwise.
struct GuestConfig {
  StringMap env;
  StringMap network_env;  // what the network rules need, laid over `env`
  std::string user;
  std::string workdir;
  int64_t cpu_count = 1;
  double cpu_cores = 1;
  int64_t memory_bytes = 0;

  static void fields(auto& self, auto&& visit) {
    visit("env", self.env);
    visit("network_env", self.network_env);
    visit("user", self.user);
    visit("workdir", self.workdir);
    visit("cpu_count", self.cpu_count);
    visit("cpu_cores", self.cpu_cores);
    visit("memory_bytes", self.memory_bytes);
  }
};

struct Activity {
  double idle_seconds = 0;  // 0 while a command runs; open calls are the node's to count

  static void fields(auto& self, auto&& visit) { visit("idle_seconds", self.idle_seconds); }
};

// On the wire, a CommandSpec with one more field.
struct RunRequest {
  CommandSpec command;
  std::vector<std::string> recorded;  // the ids of ended commands, which need be kept no longer

  static void fields(auto& self, auto&& visit) {
    CommandSpec::fields(self.command, visit);
    visit("recorded", self.recorded);
  }
};

// On the wire, a CommandResult with one more field.
struct CommandReport {
  CommandResult result;
  double ended_at = 0;  // Unix seconds; 0 from a guest that is too old to say

  static void fields(auto& self, auto&& visit) {
    CommandResult::fields(self.result, visit);
    visit("ended_at", self.ended_at);
  }
};

struct Survivors {
  bool any = false;  // are still dying

  static void fields(auto& self, auto&& visit) { visit("any", self.any); }
};

struct ProcessRequest {
  std::string id;
  OutputCursor cursor;
  Bytes input;
  bool close_input = false;
  int64_t signal = 0;
  TerminalSize size;
  bool awaits_start = false;  // a follow may come before its process

  static void fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("cursor", self.cursor);
    visit("input", self.input);
    visit("close_input", self.close_input);
    visit("signal", self.signal);
    visit("size", self.size);
    visit("awaits_start", self.awaits_start);
  }
};

struct PortRequest {
  int64_t port = 0;

  static void fields(auto& self, auto&& visit) { visit("port", self.port); }
};

}  // namespace dsec::wire
