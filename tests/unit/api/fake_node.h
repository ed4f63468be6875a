#pragma once

#include <atomic>
#include <boost/asio/this_coro.hpp>
#include <mutex>

#include "async/event.h"
#include "base/text.h"
#include "http/loopback.h"
#include "json/json.h"
#include "model/event_log.h"
#include "model/grading.h"
#include "model/pause.h"
#include "service/admin.h"
#include "service/images.h"
#include "service/sandboxes.h"

namespace dsec::test {

// A call and its arguments as one line.
template <class... Arguments>
std::string describe(std::string name, const Arguments&... arguments) {
  ((name += " " + json::dump(arguments)), ...);
  return name;
}

// Stands behind the API, to show what reaches the service interfaces and what comes back from them.
// Set the public fields before the call that uses them.
class FakeNode final : public Sandboxes, public Images, public Admin {
 public:
  std::optional<Error> failure;  // of every call
  CommandResult result;
  ImportBatch batch;
  std::vector<OutputStream::Item> output;  // after these a stream waits
  Result<size_t> file_end = 0;
  std::string file;
  std::atomic<int> port_socket = -1;  // what `connect` gives
  std::atomic<bool> stdin_is_full = false;
  std::atomic<int> open_streams = 0;

  std::string last_call() {
    const std::lock_guard lock(mutex_);
    return last_call_;
  }

  Task<Result<std::vector<SandboxInfo>>> create(const Caller&, const CreateRequest& r) override {
    return answer(describe("create", r), std::vector<SandboxInfo>(r.count, {.spec = r.spec}));
  }
  Task<Result<>> cancel_create(const Caller&, Id id) override {
    return done(describe("cancel_create", id));
  }
  Task<Result<SandboxInfo>> info(const Caller&, Id id) override {
    return answer(describe("info", id), SandboxInfo{.id = id});
  }
  Task<Result<std::vector<SandboxInfo>>> list(const Caller&, const SandboxFilter& f) override {
    return answer(describe("list", f), std::vector<SandboxInfo>());
  }
  Task<Result<>> set_lifetime(const Caller&, Id id, LifetimeRequest r) override {
    return done(describe("set_lifetime", id, r));
  }
  Task<Result<SandboxInfo>> start_main(const Caller&, Id id) override {
    return answer(describe("start_main", id), SandboxInfo{.id = id});
  }
  Task<Result<SandboxInfo>> await_main(const Caller&, Id id, int64_t phase) override {
    return answer(describe("await_main", id, phase), SandboxInfo{.id = id});
  }
  Task<Result<ProcessInfo>> process(const Caller&, Id id, Id name) override {
    return answer(describe("process", id, name), ProcessInfo{.id = name});
  }
  Task<Result<>> stop(const Caller&, Id id, const StopRequest& r) override {
    return done(describe("stop", id, r));
  }
  Task<Result<PauseResult>> pause(const Caller&, Id id) override {
    return answer(describe("pause", id), PauseResult());
  }
  Task<Result<>> resume(const Caller&, Id id) override { return done(describe("resume", id)); }
  Task<Result<ImageInfo>> pack_diff(const Caller&, Id id, const PackRequest& r) override {
    return answer(describe("pack_diff", id, r), ImageInfo{.name = r.name});
  }
  Task<Result<std::vector<SandboxInfo>>> fork(const Caller&, Id id, const ForkRequest& r) override {
    return answer(describe("fork", id, r), std::vector<SandboxInfo>(r.count, {.forked_from = id}));
  }
  Task<Result<>> set_network(const Caller&, Id id, const NetworkRules& r) override {
    return done(describe("set_network", id, r));
  }
  Task<Result<>> set_endpoint(const Caller&, Id job, Id name, const EndpointRequest& r) override {
    return done(describe("set_endpoint", job, name, r));
  }
  Task<Result<>> set_baseline(const Caller&, Id id) override {
    return done(describe("set_baseline", id));
  }
  Task<Result<Changes>> changes(const Caller&, Id id, const ChangesRequest& r) override {
    return answer(describe("changes", id, r), Changes());
  }
  Task<Result<GradeResult>> grade(const Caller&, Id id, const GradeRequest& r) override {
    return answer(describe("grade", id, r), GradeResult{.result = result});
  }
  Task<Result<EventLog>> events(const Caller&, Id id, int64_t after) override {
    return answer(describe("events", id, after), EventLog());
  }
  Task<Result<CommandResult>> run(const Caller&, Id id, const CommandSpec& spec) override {
    return answer(describe("run", id, spec), result);
  }
  Task<Result<ProcessInfo>> spawn(const Caller&, Id id, const CommandSpec& spec) override {
    return answer(describe("spawn", id, spec), ProcessInfo());
  }
  Task<Result<std::vector<ProcessInfo>>> processes(const Caller&, Id id) override {
    return answer(describe("processes", id), std::vector<ProcessInfo>());
  }
  Task<Result<CommandResult>> wait(const Caller&, Id id, Id process) override {
    return answer(describe("wait", id, process), result);
  }
  Task<Result<std::unique_ptr<OutputStream>>> follow(const Caller&, Id id, Id process,
                                                     OutputCursor cursor) override {
    return answer<std::unique_ptr<OutputStream>>(describe("follow", id, process, cursor),
                                                 std::make_unique<Stream>(*this));
  }
  Task<Result<>> feed(const Caller&, Id id, Id process, std::string_view bytes,
                      bool close) override {
    DSEC_CO_TRY(record(describe("feed", id, process, std::string(bytes), close)));
    if (stdin_is_full) co_await sleep_until(never);
    co_return Result<>();
  }
  Task<Result<>> signal(const Caller&, Id id, Id process, SignalRequest r) override {
    return done(describe("signal", id, process, r));
  }
  Task<Result<>> resize(const Caller&, Id id, Id process, TerminalSize size) override {
    return done(describe("resize", id, process, size));
  }
  Task<Result<>> kill(const Caller&, Id id, Id process) override {
    return done(describe("kill", id, process));
  }
  Task<Result<FileInfo>> stat(const Caller&, Id id, const FileRequest& r) override {
    return answer(describe("stat", id, r), FileInfo());
  }
  Task<Result<std::vector<FileInfo>>> list_dir(const Caller&, Id id,
                                               const FileRequest& r) override {
    return answer(describe("list_dir", id, r), std::vector<FileInfo>());
  }
  Task<Result<>> move(const Caller&, Id id, const FileRequest& r) override {
    return done(describe("move", id, r));
  }
  Task<Result<>> remove(const Caller&, Id id, const FileRequest& r) override {
    return done(describe("remove", id, r));
  }
  Task<Result<std::unique_ptr<ByteSource>>> read_file(const Caller&, Id id,
                                                      const FileRequest& r) override {
    return give_file(describe("read_file", id, r));
  }
  Task<Result<>> write_file(const Caller&, Id id, const FileRequest& r, ByteSource& in) override {
    return take_file(describe("write_file", id, r), in);
  }
  Task<Result<std::unique_ptr<ByteSource>>> download(const Caller&, Id id,
                                                     const FileRequest& r) override {
    return give_file(describe("download", id, r));
  }
  Task<Result<>> upload(const Caller&, Id id, const FileRequest& r, ByteSource& in) override {
    return take_file(describe("upload", id, r), in);
  }
  Task<Result<std::unique_ptr<Duplex>>> connect(const Caller&, Id id, int64_t port) override {
    DSEC_CO_TRY(record(describe("connect", id, port)));
    const Executor executor = co_await boost::asio::this_coro::executor;
    co_return Socket::adopt(executor, Fd(port_socket));
  }

  Task<Result<ImageInfo>> import(const Caller&, const ImportRequest& r,
                                 const OnProgress& on_progress) override {
    for (ImportProgress progress = {.layer = 1}; progress.layer <= 2; ++progress.layer) {
      co_await on_progress(progress);
    }
    DSEC_CO_TRY(record(describe("import", r)));
    co_return ImageInfo{.name = r.name};
  }
  Task<Result<std::vector<ImageInfo>>> list(const Caller&) override {
    return answer("list_images", std::vector<ImageInfo>());
  }
  Task<Result<ImageInfo>> inspect(const Caller&, const std::string& name) override {
    return answer(describe("inspect", name), ImageInfo());
  }
  Task<Result<>> remove(const Caller&, const std::string& name) override {
    return done(describe("remove_image", name));
  }
  Task<Result<ImageInfo>> tag(const Caller&, const TagRequest& r) override {
    return answer(describe("tag", r), ImageInfo{.name = r.name});
  }
  Task<Result<std::unique_ptr<ByteSource>>> export_archive(const Caller&,
                                                           const std::string& name) override {
    return give_file(describe("export_archive", name));
  }
  Task<Result<GcReport>> collect_garbage(const Caller&, const GcRequest& r) override {
    return answer(describe("collect_garbage", r), GcReport{.holding_nodes = r.forget_nodes});
  }
  Task<Result<ImportBatch>> start_batch(const Caller&, const ImportBatchRequest& r) override {
    return answer(describe("start_batch", r), ImportBatch{.total = std::ssize(r.images)});
  }
  Task<Result<ImportBatch>> follow_batch(const Caller&, Id id, int64_t after) override {
    return answer(describe("follow_batch", id, after), batch);
  }
  Task<Result<std::vector<ImportBatch>>> list_batches(const Caller&) override {
    return answer("list_batches", std::vector{batch});
  }
  Task<Result<>> cancel_batch(const Caller&, Id id) override {
    return done(describe("cancel_batch", id));
  }

  Task<Result<NodeStatus>> status(const Caller& caller) override {
    return answer(describe("status", caller.principal, caller.project), NodeStatus());
  }

 private:
  class Stream final : public OutputStream {
   public:
    explicit Stream(FakeNode& node) : node_(node) { ++node_.open_streams; }
    ~Stream() override { --node_.open_streams; }

    Task<Result<Item>> next() override {
      if (given_ < node_.output.size()) co_return node_.output[given_++];
      co_await closed_.wait();
      co_return platform_fault("closed");
    }
    void close() override { closed_.set(); }

   private:
    FakeNode& node_;
    size_t given_ = 0;
    Event closed_;
  };

  Result<> record(std::string call) {
    const std::lock_guard lock(mutex_);
    last_call_ = std::move(call);
    if (failure) return Failure(*failure);
    return {};
  }

  template <class T>
  Task<Result<T>> answer(std::string call, T value) {
    DSEC_CO_TRY(record(std::move(call)));
    co_return std::move(value);
  }

  Task<Result<>> done(std::string call) { co_return record(std::move(call)); }

  Task<Result<std::unique_ptr<ByteSource>>> give_file(std::string call) {
    return answer<std::unique_ptr<ByteSource>>(std::move(call),
                                               std::make_unique<StringSource>(file, file_end));
  }

  Task<Result<>> take_file(std::string call, ByteSource& content) {
    DSEC_CO_TRY(record(std::move(call)));
    Result<std::string> whole = co_await http::read_whole(content, std::nullopt, GiB);
    if (!whole) best_effort(record("cut short"));
    DSEC_CO_ASSIGN(file, std::move(whole));
    co_return Result<>();
  }

  std::mutex mutex_;
  std::string last_call_;
};

}  // namespace dsec::test
