#include <csignal>

#include "api/e2b/command_messages.h"
#include "api/e2b/description.h"
#include "api/e2b/inside.h"
#include "api/e2b/rpc.h"
#include "base/random.h"
#include "base/text.h"
#include "json/base64.h"

namespace dsec::api::e2b {
namespace {

// A command's id is this, some digits, and then its tag, if it has one.
constexpr std::string_view command_prefix = "e2b-command-";
constexpr size_t command_digits = 16;

std::string tag_of(const ProcessInfo& process) {
  if (!process.id.starts_with(command_prefix)) return "";
  return process.id.substr(std::min(process.id.size(), command_prefix.size() + command_digits));
}

// Watchers are none of a client's commands.
Task<Result<std::vector<ProcessInfo>>> list_commands(DoorCall& call) {
  DSEC_CO_ASSIGN(auto processes, co_await call.sandboxes().processes(by_token, call.box.id));
  std::erase_if(processes, [](const ProcessInfo& process) {
    return process.pid == 0 ||
           (!process.id.starts_with(command_prefix) && !is_main_process(process.id));
  });
  co_return processes;
}

// Pids come round again, so it is the latest that has this one.
Task<Result<ProcessInfo>> find_command(DoorCall& call, const Selector& wanted,
                                       bool must_run = true) {
  DSEC_CO_ASSIGN(const auto processes, co_await list_commands(call));
  for (auto process = processes.rbegin(); process != processes.rend(); ++process) {
    const bool is_wanted =
        wanted.tag.empty() ? process->pid == wanted.pid : tag_of(*process) == wanted.tag;
    if (is_wanted && (process->running || !must_run)) co_return *process;
  }
  co_return not_found(wanted.tag.empty()
                          ? concat("no command runs with the pid ", wanted.pid)
                          : concat("no command runs with the tag ", quote(wanted.tag)));
}

// A death by a signal is -1, as with envd.
std::string end_event_of(const CommandResult& result) {
  const bool has_exited = !result.signal && result.exit_code;
  const int64_t code = has_exited ? result.exit_code.value_or(-1) : -1;
  std::string status =
      has_exited ? concat("exit status ", code) : concat("signal ", result.signal.value_or(0));
  if (result.outcome == Outcome::out_of_memory) status += ": the sandbox ran out of memory";
  return concat(R"({"event":{"end":{"exitCode":)", code, R"(,"exited":)", json::dump(has_exited),
                R"(,"status":)", json::dump(status),
                code == 0 ? "" : R"(,"error":)" + json::dump(status), "}}}");
}

Task<Result<std::vector<std::string>>> data_event_of(const OutputChunk& chunk, bool is_terminal) {
  const std::string_view name = is_terminal                           ? "pty"
                                : chunk.channel == OutputChannel::out ? "stdout"
                                                                      : "stderr";
  std::vector<std::string> events(1);
  events[0] = concat(R"({"event":{"data":{")", name, R"(":")", json::to_base64(chunk.bytes.data),
                     R"("}}})");
  co_return events;
}

Task<Result<>> stream_events(DoorCall& call, const ProcessInfo& process, OutputStream& output) {
  const std::string start = concat(R"({"event":{"start":{"pid":)", process.pid, "}}}");
  DSEC_CO_TRY(co_await send_frame(call.exchange, start));
  const Translate translate = [&](const OutputChunk& chunk) {
    return data_event_of(chunk, process.terminal);
  };
  DSEC_CO_ASSIGN(const CommandResult result,
                 co_await relay_output(call, output, translate, R"({"event":{"keepalive":{}}})"));
  const std::string end = end_event_of(result);
  co_return co_await send_frame(call.exchange, end);
}

// A little before the client gives up by itself, so that it hears if the platform is to blame.
std::optional<double> timeout_of(const DoorCall& call) {
  const std::optional<double> seconds = deadline_of(call);
  if (!seconds) return std::nullopt;
  return std::max(*seconds - std::min(*seconds / 50, 0.5), 0.001);
}

Result<CommandSpec> command_for(const DoorCall& call, StartMessage message) {
  // It is held, and not lossless: once its client has gone it must not wait for a reader.
  CommandSpec spec = {.argv = std::move(message.process.args),
                      .env = std::move(message.process.env),
                      .timeout = timeout_of(call),
                      .id = concat(command_prefix, random_hex(command_digits), message.tag),
                      .open_stdin = message.has_stdin && !message.terminal,
                      .held = true};
  spec.argv.insert(spec.argv.begin(), std::move(message.process.program));
  if (message.terminal) spec.terminal = message.terminal->size;
  DSEC_ASSIGN(spec.user, named_user(call));
  const std::string user = spec.user.value_or(call.box.spec.init_user.value_or("root"));
  const StringMap usual = {{"USER", user.substr(0, user.find(':'))},
                           {"LOGNAME", user.substr(0, user.find(':'))},
                           {"E2B_SANDBOX", "true"},
                           {"E2B_SANDBOX_ID", call.box.id},
                           {"E2B_TEMPLATE_ID", template_of(call.box)}};
  for (const auto& variable : usual) {
    if (!call.box.spec.env.contains(variable.first)) spec.env.insert(variable);
  }
  return spec;
}

Task<Result<>> start_command(DoorCall& call) {
  DSEC_CO_ASSIGN(StartMessage message, co_await read_message<StartMessage>(call));
  const std::string directory = message.process.directory;
  DSEC_CO_ASSIGN(CommandSpec spec, command_for(call, std::move(message)));
  Inside inside(call);
  if (!directory.empty()) {
    DSEC_CO_ASSIGN(spec.cwd, co_await inside.resolve(directory));
  }
  Sandboxes& sandboxes = call.sandboxes();
  DSEC_CO_ASSIGN(const ProcessInfo held, co_await sandboxes.spawn(by_token, call.box.id, spec));
  const OutputCursor beginning;
  DSEC_CO_ASSIGN(const auto output,
                 co_await sandboxes.follow(by_token, call.box.id, held.id, beginning));
  const Result<ProcessInfo> started = co_await sandboxes.process(by_token, call.box.id, held.id);
  if (!started && started.error().code == ErrorCode::invalid_request)
    DSEC_CO_TRY(co_await inside.check_user());
  DSEC_CO_TRY(started);
  co_return co_await stream_events(call, *started, *output);
}

// One that has ended still gives its result.
Task<Result<>> connect_to_command(DoorCall& call) {
  DSEC_CO_ASSIGN(const ProcessMessage message, co_await read_message<ProcessMessage>(call));
  DSEC_CO_ASSIGN(const ProcessInfo process, co_await find_command(call, message.process, false));
  const OutputCursor now = {process.stdout_size, process.stderr_size};
  DSEC_CO_ASSIGN(const auto output,
                 co_await call.sandboxes().follow(by_token, call.box.id, process.id, now));
  co_return co_await stream_events(call, process, *output);
}

Task<Result<>> list_running(DoorCall& call) {
  DSEC_CO_TRY(co_await read_message_text(call));
  DSEC_CO_ASSIGN(auto processes, co_await list_commands(call));
  std::vector<std::string> listed;
  for (ProcessInfo& process : processes) {
    if (!process.running || process.argv.empty()) continue;
    const std::string program = process.argv.front();
    process.argv.erase(process.argv.begin());
    const std::string tag = tag_of(process);
    listed.push_back(concat(R"({"pid":)", process.pid,
                            tag.empty() ? "" : R"(,"tag":)" + json::dump(tag),
                            R"(,"config":{"cmd":)", json::dump(program), R"(,"args":)",
                            json::dump(process.argv), "}}"));
  }
  co_return co_await reply_message(call, concat(R"({"processes":[)", join(listed, ","), "]}"));
}

Task<Result<>> feed_input(DoorCall& call, const ProcessInfo& process, const Input& input) {
  const std::optional<std::string> bytes = json::from_base64(input.base64);
  if (!bytes) co_return invalid_request("the input is not base64");
  co_return co_await call.sandboxes().feed(by_token, call.box.id, process.id, *bytes, false);
}

Task<Result<>> send_input(DoorCall& call) {
  DSEC_CO_ASSIGN(const ProcessMessage message, co_await read_message<ProcessMessage>(call));
  DSEC_CO_ASSIGN(const ProcessInfo process, co_await find_command(call, message.process));
  DSEC_CO_TRY(co_await feed_input(call, process, message.input));
  co_return co_await reply_message(call, "{}");
}

Task<Result<>> stream_input(DoorCall& call) {
  for (std::optional<ProcessInfo> process;;) {
    DSEC_CO_ASSIGN(const std::optional<std::string> text, co_await read_frame(call));
    if (!text) co_return co_await send_frame(call.exchange, "{}");
    DSEC_CO_ASSIGN(const auto message,
                   co_await call.parse_json<InputMessage>(*text, json::Unknown::ignore));
    if (message.start) {
      DSEC_CO_ASSIGN(process, co_await find_command(call, message.start->process));
    } else if (message.data) {
      if (!process) co_return invalid_request("the stream must first name its process");
      DSEC_CO_TRY(co_await feed_input(call, *process, message.data->input));
    }
  }
}

Task<Result<>> close_input(DoorCall& call) {
  DSEC_CO_ASSIGN(const ProcessMessage message, co_await read_message<ProcessMessage>(call));
  DSEC_CO_ASSIGN(const ProcessInfo process, co_await find_command(call, message.process));
  DSEC_CO_TRY(co_await call.sandboxes().feed(by_token, call.box.id, process.id, "", true));
  co_return co_await reply_message(call, "{}");
}

Task<Result<>> send_signal(DoorCall& call) {
  DSEC_CO_ASSIGN(const ProcessMessage message, co_await read_message<ProcessMessage>(call));
  DSEC_CO_ASSIGN(const ProcessInfo process, co_await find_command(call, message.process));
  if (message.signal == "SIGNAL_SIGKILL") {
    DSEC_CO_TRY(co_await call.sandboxes().kill(by_token, call.box.id, process.id));
  } else if (message.signal == "SIGNAL_SIGTERM") {
    const SignalRequest request = {.signal = SIGTERM};
    DSEC_CO_TRY(co_await call.sandboxes().signal(by_token, call.box.id, process.id, request));
  } else {
    co_return unsupported("the signal " + quote(message.signal));
  }
  co_return co_await reply_message(call, "{}");
}

Task<Result<>> resize_terminal(DoorCall& call) {
  DSEC_CO_ASSIGN(const ProcessMessage message, co_await read_message<ProcessMessage>(call));
  DSEC_CO_ASSIGN(const ProcessInfo process, co_await find_command(call, message.process));
  if (message.terminal)
    DSEC_CO_TRY(co_await call.sandboxes().resize(by_token, call.box.id, process.id,
                                                 message.terminal->size));
  co_return co_await reply_message(call, "{}");
}

}  // namespace

std::vector<DoorRoute> command_routes() {
  return {{"POST", "/process.Process/Start", start_command},
          {"POST", "/process.Process/Connect", connect_to_command},
          {"POST", "/process.Process/List", list_running},
          {"POST", "/process.Process/SendInput", send_input},
          {"POST", "/process.Process/StreamInput", stream_input},
          {"POST", "/process.Process/CloseStdin", close_input},
          {"POST", "/process.Process/SendSignal", send_signal},
          {"POST", "/process.Process/Update", resize_terminal}};
}

}  // namespace dsec::api::e2b
