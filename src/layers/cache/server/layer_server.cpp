#include "layers/cache/server/layer_server.h"

#include <malloc.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <csignal>

#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "layers/cache/loader.h"
#include "layers/cache/server/fuse_files.h"
#include "layers/cache/server/protocol.h"
#include "wire/blocking_link.h"

namespace dsec::layers {
namespace {

using protocol::Reply;
using protocol::Request;
using protocol::Verb;

// Chunks are large and pass between threads. One arena reuses them while fetches go on, and only
// that one can be trimmed to its end afterwards.
void configure_heap() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 4 * MiB);
  mallopt(M_TRIM_THRESHOLD, 32 * MiB);
}

class LayerServer {
 public:
  LayerServer(const Request& hello, std::shared_ptr<TroubleFile> trouble)
      : build_(hello.build), log_(std::move(trouble)), inventory_(hello.options.dir) {}

  Result<> start() {
    DSEC_TRY(inventory_.recover());
    DSEC_TRY(files_.mount());
    return log_.take_over();
  }

  void run() { files_.run(); }

  Result<Reply> answer(const Request& request) {
    if (request.version != protocol::version) {
      return invalid_request(concat("the layer server speaks version ", protocol::version));
    }
    change_holds(request);
    switch (request.verb) {
      case Verb::hello:
        return hello(request);
      case Verb::hold:
        return hold(request);
      case Verb::list:
        return Reply{.layers = inventory_.list()};
      case Verb::keep:
        DSEC_TRY(keep(request));
        break;
      case Verb::forget:
        inventory_.forget(request.layers);
        break;
      case Verb::settle:
        inventory_.tend();
        break;
      case Verb::change:
        return Reply{.use = use()};
    }
    return Reply();
  }

 private:
  Result<Reply> hello(const Request& request) {
    const bool has_moved = request.options.dir != inventory_.dir();
    if (has_moved || (request.build != build_ && files_.is_idle())) {
      return Reply{.is_outdated = true};
    }
    const std::lock_guard lock(hello_mutex_);
    take_environment(request.environment);
    StoreOptions reader = request.options.store;
    reader.writer.clear();
    reader.must_exist = true;
    DSEC_ASSIGN(std::shared_ptr<ObjectStore> store, open_store(reader));
    link_.set(std::move(store), request.options.store_timeout);
    inventory_.set_limit(request.options.limit_bytes);
    return Reply{.generation = generation_, .pid = getpid(), .root_fd = files_.root()};
  }

  // Other threads may be in getenv, so the old table stays as it is and one pointer changes.
  void take_environment(const std::vector<std::string>& variables) {
    Environment& next = environments_.emplace_back(Environment{variables});
    for (std::string& variable : next.variables) next.table.push_back(variable.data());
    next.table.push_back(nullptr);
    std::atomic_ref(environ).store(next.table.data());
  }

  Result<Reply> hold(const Request& request) {
    DSEC_ASSIGN(const std::vector<Copy> copies,
                loader_.load(request.layers, after_seconds(request.seconds)));
    Reply reply = {.generation = generation_};
    std::vector<Fetcher::Layer> partial;
    std::set<std::string> cold;
    for (const Copy& copy : copies) {
      reply.places.push_back({copy.folder.path, copy.whole, copy.has_data});
      if (copy.whole) continue;
      files_.offer(copy.partial);
      partial.push_back(copy.partial);
      if (!files_.is_open(*copy.partial)) cold.insert(copy.digest);
    }
    if (partial.size() < copies.size()) files_.note_sealed_copies();
    profiles_.begin(request.image, partial, cold);
    return reply;
  }

  CacheUse use() {
    const Inventory::Counters& counters = inventory_.counters();
    return {.bytes = static_cast<int64_t>(inventory_.used()),
            .limit_bytes =
                inventory_.limit() == UINT64_MAX ? 0 : static_cast<int64_t>(inventory_.limit()),
            .layer_hits = counters.layer_hits,
            .layer_misses = counters.layer_misses,
            .read_hits = counters.read_hits,
            .read_misses = counters.read_misses,
            .fetched_bytes = counters.fetched_bytes};
  }

  Result<> keep(const Request& request) {
    if (request.layers.size() != 1) return invalid_request("a draft is of one layer");
    return inventory_.add_whole({request.draft}, request.layers.front());
  }

  void change_holds(const Request& request) {
    const std::lock_guard lock(holds_mutex_);
    for (const auto& [ticket, layers] : request.holds) {
      if (holds_.emplace(ticket, layers).second) inventory_.hold(layers);
    }
    for (const std::string& ticket : request.released) {
      if (const auto held = holds_.extract(ticket)) inventory_.release(held.mapped());
    }
    if (request.only_of.empty()) return;
    std::erase_if(holds_, [&](const auto& held) {
      if (held.first.starts_with(request.only_of)) return false;
      inventory_.release(held.second);
      return true;
    });
  }

  void trim_heap_in_a_lull() {
    const int64_t fetched = inventory_.counters().fetched_bytes;
    if (std::exchange(fetched_before_, fetched) == fetched) malloc_trim(0);
  }

  struct Environment {
    std::vector<std::string> variables;
    std::vector<char*> table;
  };

  const std::string build_;
  const std::string generation_ = random_hex(12);
  std::mutex hello_mutex_;
  std::deque<Environment> environments_;
  std::mutex holds_mutex_;
  protocol::Holds holds_;

  StoreLink link_;
  TroubleLog log_;
  Inventory inventory_;
  Loader loader_{inventory_, link_, Loader::Extent::metadata};
  Fetcher fetcher_{inventory_, link_, log_};
  Profiles profiles_{fetcher_, inventory_, link_};
  FuseFiles files_{fetcher_, profiles_, inventory_, log_};
  int64_t fetched_before_ = 0;
  Ticker trimmer_{1, [this] { trim_heap_in_a_lull(); }};
};

Result<Fd> next_caller() {
  return DSEC_SYS_FD("accept", accept4(protocol::listener_fd, nullptr, nullptr, SOCK_CLOEXEC));
}

Result<Request> receive(wire::BlockingLink& caller) {
  wire::Frame frame;
  DSEC_TRY(caller.receive(frame));
  return wire::decode<Request>(frame.payload);
}

void send(wire::BlockingLink& caller, const Result<Reply>& outcome) {
  const Reply reply =
      outcome ? *outcome : Reply{.error = outcome.error(), .is_damage = is_damage(outcome.error())};
  best_effort(caller.send(wire::FrameType::ok, wire::encode(reply)));
}

void take_calls(LayerServer& server) {
  Workers workers(1024);  // the server's own threads bound its calls
  for (;;) {
    Result<Fd> accepted = next_caller();
    if (!accepted) {
      log_warning(accepted.error().message);
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      continue;
    }
    workers.post([&server, caller = std::make_shared<wire::BlockingLink>(std::move(*accepted))] {
      const Result<Request> request = receive(*caller);
      send(*caller, request ? server.answer(*request) : Failure(request.error()));
    });
  }
}

}  // namespace

Result<> probe_layer_server() { return FuseFiles::probe(); }

Result<> run_layer_server() {
  prctl(PR_SET_NAME, "dsec-layers");
  configure_heap();
  if (std::signal(SIGPIPE, SIG_IGN) == SIG_ERR) return system_failure("signal", errno);
  // Its starter connects before it starts us, and speaks once we are in our cgroup. So we never
  // outlive it anywhere but where the next server will look.
  DSEC_ASSIGN(Fd accepted, next_caller());
  auto starter = std::make_optional<wire::BlockingLink>(std::move(accepted));
  DSEC_ASSIGN(const Request hello, receive(*starter));
  DSEC_ASSIGN(
      std::shared_ptr<TroubleFile> trouble,
      TroubleFile::map(concat(path_of(protocol::state_dir_fd), "/", protocol::trouble_name)));

  LayerServer server(hello, std::move(trouble));
  const Result<> started = server.start();
  const Result<Reply> greeting = started ? server.answer(hello) : Failure(started.error());
  send(*starter, greeting);
  starter.reset();
  if (greeting) {
    std::thread(take_calls, std::ref(server)).detach();
    server.run();
    log_error("the kernel has cut the FUSE connection");
  }
  // Threads may be hanging in the store, and nothing needs saving.
  _exit(1);
}

}  // namespace dsec::layers
