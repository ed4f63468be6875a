#include "node/node.h"

#include <algorithm>

#include "base/text.h"
#include "model/grading.h"
#include "model/validate.h"
#include "node/creator.h"
#include "node/grading/grading.h"
#include "node/guest_streams.h"

namespace dsec::node {
namespace {

using wire::FrameType;
using wire::ProcessRequest;

class LocalNode final : public Node {
 public:
  LocalNode(const Options& options, std::string id, Loops& loops, Records& records,
            layers::Catalog& catalog, backends::Backend& backend)
      : version_(options.version),
        id_(std::move(id)),
        catalog_(catalog),
        backend_(backend),
        private_layers_(options.state_dir),
        snapshots_(catalog, backend, private_layers_),
        admission_(options.max_sandboxes, options.max_queued),
        observer_(options.state_dir, backend),
        lifecycle_(loops, backend, records, admission_, observer_),
        networks_(backend, lifecycle_, records),
        creator_(id_, catalog, backend, records, admission_, lifecycle_, snapshots_, networks_),
        grading_({*this, catalog, backend, lifecycle_, snapshots_, private_layers_, creator_,
                  observer_.journal()}) {}

  Result<> recover() {
    DSEC_TRY(lifecycle_.recover(catalog_, private_layers_));
    return networks_.recover();
  }
  void shut_down() override {
    snapshots_.shut_down();
    private_layers_.shut_down();
    lifecycle_.shut_down();
  }

  Task<Result<NodeStatus>> status(const Caller& /*caller*/) override {
    const Admission::Usage usage = admission_.usage();
    co_return NodeStatus{version_, id_, usage.admitted, usage.queued, usage.capacity};
  }

  Task<Result<std::vector<SandboxInfo>>> create(const Caller& caller,
                                                const CreateRequest& request) override {
    return creator_.create(caller, request);
  }

  Task<Result<>> cancel_create(const Caller& caller, Id request_id) override {
    return creator_.cancel(caller, request_id);
  }

  Task<Result<SandboxInfo>> info(const Caller& caller, Id sandbox) override {
    return lifecycle_.info(caller, sandbox);
  }

  Task<Result<std::vector<SandboxInfo>>> list(const Caller& caller,
                                              const SandboxFilter& filter) override {
    return lifecycle_.list(caller, filter);
  }

  Task<Result<>> stop(const Caller& caller, Id sandbox, const StopRequest& request) override {
    DSEC_CO_TRY(validate(request));
    Result<SandboxPtr> found = co_await lifecycle_.find_as_it_is(caller, sandbox);
    if (!found && found.error().code == ErrorCode::sandbox_gone) co_return Result<>();
    DSEC_CO_TRY(found);
    co_return co_await lifecycle_.end(*found, EndReason::stopped, request.keep_for);
  }

  Task<Result<PauseResult>> pause(const Caller& caller, Id sandbox) override {
    DSEC_CO_ASSIGN(SandboxPtr found, co_await lifecycle_.find_as_it_is(caller, sandbox));
    co_return co_await lifecycle_.pauses().pause(std::move(found));
  }

  Task<Result<>> resume(const Caller& caller, Id sandbox) override {
    DSEC_CO_ASSIGN(const SandboxPtr found, co_await lifecycle_.find(caller, sandbox));
    co_return found->check_running();
  }

  Task<Result<ImageInfo>> pack_diff(const Caller& caller, Id sandbox,
                                    const PackRequest& request) override {
    DSEC_CO_ASSIGN(SandboxPtr found, co_await lifecycle_.find(caller, sandbox));
    co_return co_await snapshots_.pack(caller, std::move(found), request);
  }

  Task<Result<std::vector<SandboxInfo>>> fork(const Caller& caller, Id sandbox,
                                              const ForkRequest& request) override {
    return creator_.fork(caller, sandbox, request);
  }

  Task<Result<>> set_network(const Caller& caller, Id sandbox, const NetworkRules& rules) override {
    return networks_.set(caller, sandbox, rules);
  }

  Task<Result<>> set_endpoint(const Caller& caller, Id job, Id name,
                              const EndpointRequest& request) override {
    return networks_.set_endpoint(caller, job, name, request);
  }

  Task<Result<>> set_baseline(const Caller& caller, Id sandbox) override {
    return grading_.set_baseline(caller, sandbox);
  }

  Task<Result<Changes>> changes(const Caller& caller, Id sandbox,
                                const ChangesRequest& request) override {
    return grading_.changes(caller, sandbox, request);
  }

  Task<Result<GradeResult>> grade(const Caller& caller, Id sandbox,
                                  const GradeRequest& request) override {
    return grading_.grade(caller, sandbox, request);
  }

  Task<Result<EventLog>> events(const Caller& caller, Id sandbox, int64_t after) override {
    return lifecycle_.events(caller, sandbox, after);
  }

  Task<Result<CommandResult>> run(const Caller& caller, Id sandbox,
                                  const CommandSpec& spec) override {
    DSEC_CO_TRY(validate(spec));
    if (spec.open_stdin || spec.lossless || spec.terminal) {
      co_return invalid_request("open_stdin, lossless and terminal are for a spawned process");
    }
    DSEC_CO_ASSIGN(CommandResult result,
                   co_await await_result(caller, sandbox, FrameType::run, wire::encode(spec)));
    if (Observer::is_notable(result)) co_await note_result(sandbox, spec, result);
    co_return result;
  }

  Task<Result<ProcessInfo>> spawn(const Caller& caller, Id sandbox,
                                  const CommandSpec& spec) override {
    DSEC_CO_TRY(validate(spec));
    if (spec.script) co_return invalid_request("a spawned process takes argv, not a script");
    DSEC_CO_ASSIGN(ProcessInfo process, co_await ask<ProcessInfo>(caller, sandbox, FrameType::spawn,
                                                                  wire::encode(spec)));
    // A repeat with a key may find it ended.
    DSEC_CO_TRY(co_await withhold_false_endings(caller, sandbox, std::span(&process, 1)));
    co_return process;
  }

  Task<Result<std::vector<ProcessInfo>>> processes(const Caller& caller, Id sandbox) override {
    DSEC_CO_ASSIGN(auto listing,
                   co_await ask<Listing<ProcessInfo>>(caller, sandbox, FrameType::processes, ""));
    DSEC_CO_TRY(co_await withhold_false_endings(caller, sandbox, listing.items));
    co_return std::move(listing.items);
  }

  Task<Result<CommandResult>> wait(const Caller& caller, Id sandbox, Id process) override {
    return await_result(caller, sandbox, FrameType::wait,
                        wire::encode(ProcessRequest{.id = process}));
  }

  Task<Result<std::unique_ptr<OutputStream>>> follow(const Caller& caller, Id sandbox, Id process,
                                                     OutputCursor cursor) override {
    return stream(caller, sandbox, FrameType::follow, Result<>(),
                  wire::encode(ProcessRequest{.id = process, .cursor = cursor}), output_of);
  }

  Task<Result<>> feed(const Caller& caller, Id sandbox, Id process, std::string_view bytes,
                      bool close) override {
    Result<> valid;
    if (bytes.size() > max_input_bytes)
      valid = invalid_request(concat("one feed takes at most ", max_input_bytes, " bytes"));
    const ProcessRequest request = {
        .id = process, .input = {std::string(bytes)}, .close_input = close};
    return tell(caller, sandbox, FrameType::feed, valid, wire::encode(request));
  }

  Task<Result<>> signal(const Caller& caller, Id sandbox, Id process,
                        SignalRequest request) override {
    return tell(caller, sandbox, FrameType::signal, validate(request),
                wire::encode(ProcessRequest{.id = process, .signal = request.signal}));
  }

  Task<Result<>> resize(const Caller& caller, Id sandbox, Id process, TerminalSize size) override {
    return tell(caller, sandbox, FrameType::resize, validate(size),
                wire::encode(ProcessRequest{.id = process, .size = size}));
  }

  Task<Result<>> kill(const Caller& caller, Id sandbox, Id process) override {
    return tell(caller, sandbox, FrameType::kill, validate_name("the process id", process),
                wire::encode(ProcessRequest{.id = process}));
  }

  Task<Result<FileInfo>> stat(const Caller& caller, Id sandbox,
                              const FileRequest& request) override {
    DSEC_CO_TRY(validate(request));
    co_return co_await ask<FileInfo>(caller, sandbox, FrameType::stat, wire::encode(request));
  }

  Task<Result<std::vector<FileInfo>>> list_dir(const Caller& caller, Id sandbox,
                                               const FileRequest& request) override {
    DSEC_CO_TRY(validate(request));
    DSEC_CO_ASSIGN(auto listing, co_await ask<Listing<FileInfo>>(
                                     caller, sandbox, FrameType::list_dir, wire::encode(request)));
    co_return std::move(listing.items);
  }

  Task<Result<>> move(const Caller& caller, Id sandbox, const FileRequest& request) override {
    const Result<> valid =
        request.destination.empty() ? invalid_request("destination is empty") : validate(request);
    return tell(caller, sandbox, FrameType::move, valid, wire::encode(request));
  }

  Task<Result<>> remove(const Caller& caller, Id sandbox, const FileRequest& request) override {
    return tell(caller, sandbox, FrameType::remove, validate(request), wire::encode(request));
  }

  Task<Result<std::unique_ptr<ByteSource>>> read_file(const Caller& caller, Id sandbox,
                                                      const FileRequest& request) override {
    return stream(caller, sandbox, FrameType::read_file, validate(request), wire::encode(request),
                  data_of);
  }

  Task<Result<std::unique_ptr<ByteSource>>> download(const Caller& caller, Id sandbox,
                                                     const FileRequest& request) override {
    return stream(caller, sandbox, FrameType::download, validate(request), wire::encode(request),
                  data_of);
  }

  Task<Result<>> write_file(const Caller& caller, Id sandbox, const FileRequest& request,
                            ByteSource& content) override {
    return put(caller, sandbox, FrameType::write_file, request, content);
  }

  Task<Result<>> upload(const Caller& caller, Id sandbox, const FileRequest& request,
                        ByteSource& tar) override {
    return put(caller, sandbox, FrameType::upload, request, tar);
  }

  Task<Result<std::unique_ptr<Duplex>>> connect(const Caller& caller, Id sandbox,
                                                int64_t port) override {
    return stream(caller, sandbox, FrameType::connect, validate_port(port),
                  wire::encode(wire::PortRequest{port}), tunnel_of);
  }

 private:
  Task<Result<GuestCall::Ptr>> begin(const Caller& caller, Id sandbox, FrameType type,
                                     std::string payload) {
    DSEC_CO_ASSIGN(SandboxPtr found, co_await lifecycle_.find(caller, sandbox));
    co_return co_await GuestCall::start(lifecycle_, backend_, std::move(found), type, payload);
  }

  template <class Reply>
  Task<Result<Reply>> ask(const Caller& caller, Id sandbox, FrameType type, std::string payload) {
    DSEC_CO_ASSIGN(const GuestCall::Ptr call,
                   co_await begin(caller, sandbox, type, std::move(payload)));
    co_return co_await call->reply<Reply>();
  }

  Task<Result<CommandResult>> await_result(const Caller& caller, Id sandbox, FrameType type,
                                           std::string payload) {
    DSEC_CO_ASSIGN(const GuestCall::Ptr call,
                   co_await begin(caller, sandbox, type, std::move(payload)));
    DSEC_CO_ASSIGN(wire::CommandReport report, co_await call->reply<wire::CommandReport>());
    co_return call->judged(std::move(report));
  }

  Task<> note_result(Id sandbox, const CommandSpec& spec, const CommandResult& result) {
    const SandboxPtr found = lifecycle_.registry().find(sandbox);
    if (!found) co_return;
    const Lifecycle::Note note = [&](const Observer& observer) {
      observer.note_result(found->handle(), result, spec.script.value_or(join(spec.argv, " ")));
    };
    co_await lifecycle_.observe(note);
  }

  // A process for which `wait` gives a platform fault is listed with no outcome and no exit code.
  Task<Result<>> withhold_false_endings(const Caller& caller, Id sandbox,
                                        std::span<ProcessInfo> listed) {
    if (std::ranges::all_of(listed, &ProcessInfo::running)) co_return Result<>();
    DSEC_CO_ASSIGN(const SandboxPtr found, co_await lifecycle_.find_as_it_is(caller, sandbox));
    const layers::ReadTrouble ever = found->health().trouble_since(found->health().mounted_at);
    if (!ever.failure && ever.stalled_seconds == 0) co_return Result<>();
    for (ProcessInfo& process : listed) {
      if (!process.outcome || (!ever.failure && process.outcome != Outcome::timed_out)) continue;
      const Result<CommandResult> result = co_await wait(caller, sandbox, process.id);
      if (result) continue;
      process.outcome.reset();
      process.exit_code.reset();
    }
    co_return Result<>();
  }

  Task<Result<>> tell(const Caller& caller, Id sandbox, FrameType type, Result<> valid,
                      std::string payload) {
    DSEC_CO_TRY(valid);
    DSEC_CO_TRY(co_await ask<Empty>(caller, sandbox, type, std::move(payload)));
    co_return Result<>();
  }

  template <class Stream>
  Task<Result<Stream>> stream(const Caller& caller, Id sandbox, FrameType type, Result<> valid,
                              std::string payload, Stream (*wrap)(GuestCall::Ptr)) {
    DSEC_CO_TRY(valid);
    DSEC_CO_ASSIGN(GuestCall::Ptr call, co_await begin(caller, sandbox, type, std::move(payload)));
    DSEC_CO_TRY(co_await call->reply<Empty>());
    co_return wrap(std::move(call));
  }

  Task<Result<>> put(const Caller& caller, Id sandbox, FrameType type, const FileRequest& request,
                     ByteSource& source) {
    DSEC_CO_TRY(validate(request));
    DSEC_CO_ASSIGN(const GuestCall::Ptr call,
                   co_await begin(caller, sandbox, type, wire::encode(request)));
    co_return co_await send_data(*call, source);
  }

  std::string version_;
  std::string id_;
  layers::Catalog& catalog_;
  backends::Backend& backend_;
  PrivateLayers private_layers_;
  Snapshots snapshots_;
  Admission admission_;
  Observer observer_;
  Lifecycle lifecycle_;
  Networks networks_;
  Creator creator_;
  Grading grading_;
};

}  // namespace

Result<std::unique_ptr<Node>> Node::open(const Options& options, Loops& loops, Records& records,
                                         layers::Catalog& catalog, backends::Backend& backend) {
  DSEC_ASSIGN(std::string id, records.node_id());
  auto node = std::make_unique<LocalNode>(options, std::move(id), loops, records, catalog, backend);
  DSEC_TRY(node->recover());
  return node;
}

}  // namespace dsec::node
