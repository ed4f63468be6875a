#include "guest/dispatcher.h"

#include <sys/socket.h>

#include "base/text.h"
#include "guest/unused_memory.h"
#include "guest/worker.h"

namespace dsec::guest {

using wire::FrameType;

Dispatcher::Dispatcher(const Context& context, Fd listener)
    : context_(context),
      commands_(context),
      memory_view_(context.poller, [this] { return commands_.is_busy(); }),
      listener_(context.poller),
      retry_accept_(context.poller),
      shrink_(context.poller) {
  listener_.open(std::move(listener), [this] { accept(); });
  listener_.wait_for(EPOLLIN);
}

void Dispatcher::accept() {
  // Left blocking for the sake of workers; a Call never waits on it.
  Fd socket(accept4(listener_.fd(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket.is_open()) {
    if (errno == EAGAIN) return;
    listener_.wait_for(0);
    return retry_accept_.start(0.05, [this] { listener_.wait_for(EPOLLIN); });
  }
  Call::accept(context_.poller, std::move(socket),
               [this](const CallPtr& call, const wire::Frame& request) {
                 if (const Result<> taken = dispatch(call, request); !taken) call->answer(taken);
               });
}

Result<> Dispatcher::dispatch(const CallPtr& call, const wire::Frame& request) {
  if (request.type != FrameType::watch && request.type != FrameType::activity) {
    last_call_ = Clock::now();
  }
  switch (request.type) {
    case FrameType::configure: {
      DSEC_ASSIGN(auto config, wire::decode<wire::GuestConfig>(request.payload));
      context_.children.set_cpu_count(config.cpu_count);
      context_.workload.set_cpu_limit(config.cpu_cores);
      memory_view_.set_limit(config.memory_bytes);
      call->answer(context_.defaults.configure(std::move(config)));
      // For the first command, while the node is still answering the create.
      if (auto leaf = context_.workload.take_leaf()) context_.workload.give_back(std::move(*leaf));
      return {};
    }
    case FrameType::set_network_env: {
      DSEC_ASSIGN(auto env, wire::decode<StringMap>(request.payload));
      context_.defaults.set_network_env(std::move(env));
      call->send(FrameType::ok);
      return {};
    }
    case FrameType::watch:
      call->send(FrameType::ok);
      return {};
    case FrameType::activity:
      call->answer(Result<wire::Activity>(activity()));
      return {};
    case FrameType::stop_clock:
      // A server that is killed leaves the workload frozen until the next one starts.
      context_.poller.stop_clock_while([call] { return call->is_open() || Workload::is_frozen(); });
      call->send(FrameType::ok);
      return {};
    case FrameType::processes:
      call->answer(Result<Listing<ProcessInfo>>(commands_.list_spawned()));
      return {};
    case FrameType::kill_all:
      call->answer(Result<wire::Survivors>(wire::Survivors{commands_.kill_all()}));
      return {};
    case FrameType::run:
    case FrameType::spawn:
      return start_command(call, request);
    case FrameType::process:
    case FrameType::wait:
    case FrameType::follow:
    case FrameType::feed:
    case FrameType::signal:
    case FrameType::resize:
    case FrameType::kill:
      return act_on_process(call, request);
    case FrameType::stat:
    case FrameType::list_dir:
    case FrameType::move:
    case FrameType::remove:
    case FrameType::read_file:
    case FrameType::write_file:
    case FrameType::download:
    case FrameType::upload:
      return start_file_worker(context_, *call, request);
    case FrameType::connect:
      return start_port_worker(context_, *call, request);
    default:
      return invalid_request(concat("this sandbox was started by an older DSec, which lacks call ",
                                    static_cast<int>(request.type)));
  }
}

Result<> Dispatcher::start_command(const CallPtr& call, const wire::Frame& request) {
  DSEC_ASSIGN(auto order, wire::decode<wire::RunRequest>(request.payload));
  for (const std::string& id : order.recorded) commands_.forget(id);
  memory_view_.before_command();
  shrink_when_idle();
  const bool spawned = request.type == FrameType::spawn;
  DSEC_ASSIGN(const CommandPtr command, commands_.start(std::move(order.command), spawned));
  spawned ? call->answer(command->info()) : command->wait(call);
  return {};
}

Result<> Dispatcher::act_on_process(const CallPtr& call, const wire::Frame& request) {
  DSEC_ASSIGN(auto process, wire::decode<wire::ProcessRequest>(request.payload));
  if (request.type == FrameType::kill) {
    commands_.kill(call, process.id);
    return {};
  }
  if (request.type == FrameType::follow) return commands_.follow(call, process);
  DSEC_ASSIGN(const CommandPtr command, commands_.find(process.id));
  if (request.type == FrameType::wait) {
    command->wait(call);
  } else if (request.type == FrameType::process) {
    Result<ProcessInfo> info = command->info();
    // That it could not start is not to be taken for there being no such process.
    if (!info && info.error().code == ErrorCode::not_found)
      info.error().code = ErrorCode::invalid_request;
    call->answer(info);
  } else if (request.type == FrameType::feed) {
    command->feed(call, std::move(process.input.data), process.close_input);
  } else if (request.type == FrameType::signal) {
    call->answer(command->signal(static_cast<int>(process.signal)));
  } else {
    call->answer(command->resize(process.size));
  }
  return {};
}

wire::Activity Dispatcher::activity() const {
  if (commands_.is_busy()) return {};
  return {.idle_seconds = seconds_since(std::max(last_call_, commands_.last_finish()))};
}

// Most of a node's sandboxes are waiting for a model, for far longer than this.
void Dispatcher::shrink_when_idle() {
  shrink_.start(1, [this] { commands_.is_busy() ? shrink_when_idle() : release_unused_memory(); });
}

}  // namespace dsec::guest
