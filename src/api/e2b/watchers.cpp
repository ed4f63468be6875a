// A watcher is a process in the sandbox, whose lines guest/directory_watch.h describes. So it
// outlives a server, and any API server can poll it.

#include <algorithm>

#include "api/e2b/inside.h"
#include "api/e2b/rpc.h"
#include "base/random.h"
#include "base/text.h"

namespace dsec::api::e2b {
namespace {

constexpr std::string_view watcher_prefix = "e2b-watcher-";
constexpr std::string_view with_entries = "--entries";
constexpr size_t longest_watch_line = 16 * KiB;
constexpr size_t most_polled_bytes = 32 * MiB;
constexpr auto event_types =
    std::to_array<std::string_view>({"CREATE", "WRITE", "REMOVE", "RENAME", "CHMOD"});

struct WatchMessage {
  std::string path;
  bool recursive = false;
  bool wants_entries = false;
  std::string watcher;

  static void fields(auto& self, auto&& visit) {
    visit("path", self.path);
    visit("recursive", self.recursive);
    visit("includeEntry", self.wants_entries);
    visit("watcherId", self.watcher);
  }
};

// Turns a watcher's output into envd's events.
class EventReader {
 public:
  // The label of the process is "watch", the directory, and perhaps `with_entries`.
  EventReader(DoorCall& call, std::vector<std::string> label)
      : call_(call), label_(std::move(label)) {
    label_.resize(3);
  }

  Task<Result<std::vector<std::string>>> take(const OutputChunk& chunk) {
    std::vector<std::string> events;
    if (chunk.channel != OutputChannel::out) co_return events;
    const std::string text = std::exchange(unfinished_, {}) + chunk.bytes.data;
    std::vector<std::string_view> lines = split(text, '\0');
    unfinished_ = lines.back().substr(0, longest_watch_line);
    lines.pop_back();
    Inside inside(call_);
    for (const std::string_view line : lines) {
      const std::string_view kind = line.substr(0, line.find(' '));
      const std::string rest(line.substr(std::min(line.size(), kind.size() + 1)));
      if (kind == "FAILED")
        co_return caused_by(Cause::sandbox,
                            quota_exceeded("the watcher has stopped: " + quote(rest)));
      if (kind == "CURRENT") has_caught_up_ = true;
      if (std::ranges::count(event_types, kind) == 0) continue;
      std::string event =
          concat(R"({"name":)", json::dump(rest), R"(,"type":"EVENT_TYPE_)", kind, "\"");
      if (label_[2] == with_entries && kind != "REMOVE" && kind != "RENAME") {
        // It may have gone since.
        const Result<std::string> entry = co_await inside.describe(path_within(label_[1], rest));
        if (entry) event += R"(,"entry":)" + *entry;
      }
      events.push_back(event + "}");
    }
    co_return events;
  }

  Task<Result<std::vector<std::string>>> take_for_stream(const OutputChunk& chunk) {
    const bool had_started = has_caught_up_;
    DSEC_CO_ASSIGN(std::vector<std::string> events, co_await take(chunk));
    for (std::string& event : events) event = concat(R"({"filesystem":)", event, "}");
    if (has_caught_up_ && !had_started) events.insert(events.begin(), R"({"start":{}})");
    co_return events;
  }

  // The sandbox can stop its watcher, so this too must end when the client goes.
  Task<Result<std::string>> read_until_current(OutputStream& output) {
    const Translate collect = [&](const OutputChunk& chunk) { return keep(chunk, output); };
    const Result<CommandResult> ended = co_await relay_output(call_, output, collect, "");
    if (has_caught_up_) co_return std::move(kept_);
    DSEC_CO_TRY(ended);
    co_return not_found("the watcher has ended");
  }

 private:
  Task<Result<std::vector<std::string>>> keep(const OutputChunk& chunk, OutputStream& output) {
    DSEC_CO_ASSIGN(const std::vector<std::string> events, co_await take(chunk));
    for (const std::string& event : events) kept_ += concat(kept_.empty() ? "" : ",", event);
    if (has_caught_up_) output.close();
    if (kept_.size() > most_polled_bytes)
      co_return caused_by(Cause::sandbox, quota_exceeded("the events are too many"));
    co_return std::vector<std::string>();
  }

  DoorCall& call_;
  std::vector<std::string> label_;
  std::string unfinished_;
  std::string kept_;
  bool has_caught_up_ = false;
};

// It starts when it is first followed.
Task<Result<ProcessInfo>> spawn_watcher(DoorCall& call, bool is_polled) {
  DSEC_CO_ASSIGN(const WatchMessage message, co_await read_message<WatchMessage>(call));
  Inside inside(call);
  DSEC_CO_ASSIGN(const std::string path, co_await inside.resolve(message.path));
  DSEC_CO_TRY(co_await inside.stat(path + "/."));
  CommandSpec spec = {.argv = {"watch", path},
                      .cwd = path,
                      .user = "0",
                      .timeout = is_polled ? std::nullopt : deadline_of(call),
                      .max_output_bytes = 64 * KiB,
                      .id = concat(watcher_prefix, random_hex(16)),
                      .open_stdin = is_polled,
                      .held = true,
                      .watch = WatchSpec{.recursive = message.recursive}};
  if (message.wants_entries) spec.argv.emplace_back(with_entries);
  co_return co_await call.sandboxes().spawn(by_token, call.box.id, spec);
}

Task<Result<std::unique_ptr<OutputStream>>> follow_from_now(DoorCall& call,
                                                            const ProcessInfo& watcher) {
  const OutputCursor now = {watcher.stdout_size, watcher.stderr_size};
  co_return co_await call.sandboxes().follow(by_token, call.box.id, watcher.id, now);
}

Task<Result<ProcessInfo>> find_watcher(DoorCall& call) {
  DSEC_CO_ASSIGN(const WatchMessage message, co_await read_message<WatchMessage>(call));
  if (!message.watcher.starts_with(watcher_prefix))
    co_return not_found("no watcher " + quote(message.watcher));
  co_return co_await call.sandboxes().process(by_token, call.box.id, message.watcher);
}

Task<Result<>> stream_changes(DoorCall& call) {
  DSEC_CO_ASSIGN(const ProcessInfo watcher, co_await spawn_watcher(call, false));
  DSEC_CO_ASSIGN(const auto output, co_await follow_from_now(call, watcher));
  EventReader reader(call, watcher.argv);
  const Translate translate = [&](const OutputChunk& chunk) {
    return reader.take_for_stream(chunk);
  };
  const Result<CommandResult> ended =
      co_await relay_output(call, *output, translate, R"({"keepalive":{}})");
  // A kill would resume a paused sandbox.
  const Result<SandboxInfo> info = co_await find_live(call.client, call.box.id);
  if (info && info->state == SandboxState::running)
    best_effort(co_await call.sandboxes().kill(by_token, call.box.id, watcher.id));
  DSEC_CO_TRY(ended);
  co_return not_found("the watcher has ended");
}

Task<Result<>> create_watcher(DoorCall& call) {
  DSEC_CO_ASSIGN(const ProcessInfo watcher, co_await spawn_watcher(call, true));
  DSEC_CO_ASSIGN(const auto output, co_await follow_from_now(call, watcher));
  EventReader reader(call, watcher.argv);
  DSEC_CO_TRY(co_await reader.read_until_current(*output));
  co_return co_await reply_message(call, concat(R"({"watcherId":)", json::dump(watcher.id), "}"));
}

Task<Result<>> poll_watcher(DoorCall& call) {
  DSEC_CO_ASSIGN(const ProcessInfo watcher, co_await find_watcher(call));
  if (!watcher.running) co_return not_found("the watcher has ended");
  DSEC_CO_ASSIGN(const auto output, co_await follow_from_now(call, watcher));
  const Result<> asked =
      co_await call.sandboxes().feed(by_token, call.box.id, watcher.id, "\n", false);
  // Its input closes before its end is known.
  if (!asked && asked.error().code == ErrorCode::invalid_request)
    co_return not_found("the watcher has ended");
  DSEC_CO_TRY(asked);
  EventReader reader(call, watcher.argv);
  DSEC_CO_ASSIGN(const std::string events, co_await reader.read_until_current(*output));
  co_return co_await reply_message(call, concat(R"({"events":[)", events, "]}"));
}

Task<Result<>> remove_watcher(DoorCall& call) {
  DSEC_CO_ASSIGN(const ProcessInfo watcher, co_await find_watcher(call));
  DSEC_CO_TRY(co_await call.sandboxes().kill(by_token, call.box.id, watcher.id));
  co_return co_await reply_message(call, "{}");
}

}  // namespace

std::vector<DoorRoute> watcher_routes() {
  return {{"POST", "/filesystem.Filesystem/WatchDir", stream_changes},
          {"POST", "/filesystem.Filesystem/CreateWatcher", create_watcher},
          {"POST", "/filesystem.Filesystem/GetWatcherEvents", poll_watcher},
          {"POST", "/filesystem.Filesystem/RemoveWatcher", remove_watcher}};
}

}  // namespace dsec::api::e2b
