#include <array>
#include <charconv>

#include "base/log.h"
#include "base/text.h"
#include "model/event_log.h"
#include "model/grading.h"
#include "model/pause.h"
#include "service/remote.h"
#include "service/remote_streams.h"

namespace dsec {
namespace {

using http::Target;

Target sandbox_target(const std::string& sandbox, std::initializer_list<std::string> below = {}) {
  Target target = {.segments = {"sandboxes", sandbox}};
  target.segments.insert(target.segments.end(), below);
  return target;
}

Target file_target(const std::string& sandbox, std::initializer_list<std::string> below,
                   const FileRequest& request) {
  Target target = sandbox_target(sandbox, below);
  target.query.push_back({"path", request.path});
  if (request.user) target.query.push_back({"user", *request.user});
  return target;
}

std::string in_octal(int64_t number) {
  std::array<char, 24> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, 8).ptr};
}

class RemoteSandboxes final : public Sandboxes {
 public:
  explicit RemoteSandboxes(const Remote& remote) : remote_(remote) {}

  Task<Result<std::vector<SandboxInfo>>> create(const Caller& /*caller*/,
                                                const CreateRequest& request) override {
    return remote_.fetch_items<SandboxInfo>("POST", {.segments = {"sandboxes"}},
                                            json::dump(request));
  }

  Task<Result<>> cancel_create(const Caller& /*caller*/, Id request_id) override {
    return remote_.perform("DELETE", {.segments = {"creates", request_id}});
  }

  Task<Result<SandboxInfo>> info(const Caller& /*caller*/, Id sandbox) override {
    return remote_.fetch<SandboxInfo>("GET", sandbox_target(sandbox));
  }

  Task<Result<std::vector<SandboxInfo>>> list(const Caller& /*caller*/,
                                              const SandboxFilter& filter) override {
    Target target = {.segments = {"sandboxes"}};
    if (filter.job) target.query.push_back({"job", *filter.job});
    if (filter.state) target.query.push_back({"state", std::string(name_of(*filter.state))});
    if (filter.with_usage) target.query.push_back({"usage", "true"});
    for (const auto& [name, value] : filter.labels) {
      target.query.push_back({"label", concat(name, "=", value)});
    }
    if (filter.limit) target.query.push_back({"limit", concat(*filter.limit)});
    if (!filter.after.empty()) target.query.push_back({"after", filter.after});
    DSEC_CO_ASSIGN(SandboxPage page, co_await remote_.fetch<SandboxPage>("GET", std::move(target)));
    // Others' protocols cannot say that a list is not whole, and an empty one says "no such thing".
    if (!page.unanswered.empty() && page.items.empty() && remote_.is_for_a_door())
      co_return platform_fault("none was found, but these nodes did not answer: " +
                               quote(join(page.unanswered, ", ")));
    if (!page.unanswered.empty())
      log_warning("the list lacks the sandboxes of nodes that did not answer: " +
                  quote(join(page.unanswered, ", ")));
    co_return std::move(page.items);
  }

  Task<Result<>> stop(const Caller& /*caller*/, Id sandbox, const StopRequest& request) override {
    Target target = sandbox_target(sandbox);
    if (request.keep_for) target.query.push_back({"keep_for", concat(*request.keep_for)});
    return remote_.perform("DELETE", std::move(target));
  }

  Task<Result<>> set_lifetime(const Caller& /*caller*/, Id sandbox,
                              LifetimeRequest request) override {
    return remote_.perform("PUT", sandbox_target(sandbox, {"lifetime"}), json::dump(request));
  }

  Task<Result<SandboxInfo>> start_main(const Caller& /*caller*/, Id sandbox) override {
    return remote_.fetch<SandboxInfo>("POST", sandbox_target(sandbox, {"main"}));
  }

  Task<Result<SandboxInfo>> await_main(const Caller& /*caller*/, Id sandbox,
                                       int64_t phase) override {
    Target target = sandbox_target(sandbox, {"main"});
    if (phase >= 0) target.query.push_back({"phase", concat(phase)});
    return remote_.fetch<SandboxInfo>("GET", std::move(target));
  }

  Task<Result<PauseResult>> pause(const Caller& /*caller*/, Id sandbox) override {
    return remote_.fetch<PauseResult>("POST", sandbox_target(sandbox, {"pause"}));
  }

  Task<Result<>> resume(const Caller& /*caller*/, Id sandbox) override {
    return remote_.perform("POST", sandbox_target(sandbox, {"resume"}));
  }

  Task<Result<ImageInfo>> pack_diff(const Caller& /*caller*/, Id sandbox,
                                    const PackRequest& request) override {
    return remote_.fetch<ImageInfo>("POST", sandbox_target(sandbox, {"pack"}), json::dump(request));
  }

  Task<Result<std::vector<SandboxInfo>>> fork(const Caller& /*caller*/, Id sandbox,
                                              const ForkRequest& request) override {
    return remote_.fetch_items<SandboxInfo>("POST", sandbox_target(sandbox, {"fork"}),
                                            json::dump(request));
  }

  Task<Result<>> set_network(const Caller& /*caller*/, Id sandbox,
                             const NetworkRules& rules) override {
    return remote_.perform("PUT", sandbox_target(sandbox, {"network"}), json::dump(rules));
  }

  Task<Result<>> set_endpoint(const Caller& /*caller*/, Id job, Id name,
                              const EndpointRequest& request) override {
    return remote_.perform("PUT", {.segments = {"jobs", job, "endpoints", name}},
                           json::dump(request));
  }

  Task<Result<>> set_baseline(const Caller& /*caller*/, Id sandbox) override {
    return remote_.perform("POST", sandbox_target(sandbox, {"baseline"}), "{}");
  }

  Task<Result<Changes>> changes(const Caller& /*caller*/, Id sandbox,
                                const ChangesRequest& request) override {
    return remote_.fetch<Changes>("POST", sandbox_target(sandbox, {"changes"}),
                                  json::dump(request));
  }

  Task<Result<GradeResult>> grade(const Caller& /*caller*/, Id sandbox,
                                  const GradeRequest& request) override {
    return remote_.fetch<GradeResult>("POST", sandbox_target(sandbox, {"grade"}),
                                      json::dump(request));
  }

  Task<Result<EventLog>> events(const Caller& /*caller*/, Id sandbox, int64_t after) override {
    Target target = sandbox_target(sandbox, {"events"});
    target.query.push_back({"after", concat(after)});
    return remote_.fetch<EventLog>("GET", std::move(target));
  }

  Task<Result<CommandResult>> run(const Caller& /*caller*/, Id sandbox,
                                  const CommandSpec& spec) override {
    return remote_.fetch<CommandResult>("POST", sandbox_target(sandbox, {"exec"}),
                                        json::dump(spec));
  }

  Task<Result<ProcessInfo>> spawn(const Caller& /*caller*/, Id sandbox,
                                  const CommandSpec& spec) override {
    return remote_.fetch<ProcessInfo>("POST", sandbox_target(sandbox, {"processes"}),
                                      json::dump(spec));
  }

  Task<Result<std::vector<ProcessInfo>>> processes(const Caller& /*caller*/, Id sandbox) override {
    return remote_.fetch_items<ProcessInfo>("GET", sandbox_target(sandbox, {"processes"}));
  }

  Task<Result<ProcessInfo>> process(const Caller& /*caller*/, Id sandbox, Id process) override {
    return remote_.fetch<ProcessInfo>("GET", sandbox_target(sandbox, {"processes", process}));
  }

  Task<Result<CommandResult>> wait(const Caller& /*caller*/, Id sandbox, Id process) override {
    return remote_.fetch<CommandResult>("GET",
                                        sandbox_target(sandbox, {"processes", process, "result"}));
  }

  Task<Result<std::unique_ptr<OutputStream>>> follow(const Caller& /*caller*/, Id sandbox,
                                                     Id process, OutputCursor cursor) override {
    Target target = sandbox_target(sandbox, {"processes", process, "stream"});
    target.query = {{"stdout_offset", concat(cursor.stdout_offset)},
                    {"stderr_offset", concat(cursor.stderr_offset)}};
    return open_output(remote_, std::move(target));
  }

  Task<Result<>> feed(const Caller& /*caller*/, Id sandbox, Id process, std::string_view bytes,
                      bool close) override {
    Target target = sandbox_target(sandbox, {"processes", process, "stdin"});
    if (close) target.query.push_back({"close", "true"});
    return remote_.perform("POST", std::move(target), std::string(bytes));
  }

  Task<Result<>> signal(const Caller& /*caller*/, Id sandbox, Id process,
                        SignalRequest request) override {
    return remote_.perform("POST", sandbox_target(sandbox, {"processes", process, "signal"}),
                           json::dump(request));
  }

  Task<Result<>> resize(const Caller& /*caller*/, Id sandbox, Id process,
                        TerminalSize size) override {
    return remote_.perform("POST", sandbox_target(sandbox, {"processes", process, "resize"}),
                           json::dump(size));
  }

  Task<Result<>> kill(const Caller& /*caller*/, Id sandbox, Id process) override {
    return remote_.perform("DELETE", sandbox_target(sandbox, {"processes", process}));
  }

  Task<Result<FileInfo>> stat(const Caller& /*caller*/, Id sandbox,
                              const FileRequest& request) override {
    return remote_.fetch<FileInfo>("GET", file_target(sandbox, {"files", "stat"}, request));
  }

  Task<Result<std::vector<FileInfo>>> list_dir(const Caller& /*caller*/, Id sandbox,
                                               const FileRequest& request) override {
    return remote_.fetch_items<FileInfo>("GET", file_target(sandbox, {"files", "list"}, request));
  }

  Task<Result<>> move(const Caller& /*caller*/, Id sandbox, const FileRequest& request) override {
    Target target = file_target(sandbox, {"files", "move"}, request);
    target.query.push_back({"destination", request.destination});
    return remote_.perform("POST", std::move(target));
  }

  Task<Result<>> remove(const Caller& /*caller*/, Id sandbox, const FileRequest& request) override {
    Target target = file_target(sandbox, {"files"}, request);
    if (request.recursive) target.query.push_back({"recursive", "true"});
    return remote_.perform("DELETE", std::move(target));
  }

  Task<Result<std::unique_ptr<ByteSource>>> read_file(const Caller& /*caller*/, Id sandbox,
                                                      const FileRequest& request) override {
    return open_download(remote_, file_target(sandbox, {"files"}, request));
  }

  Task<Result<>> write_file(const Caller& /*caller*/, Id sandbox, const FileRequest& request,
                            ByteSource& content) override {
    Target target = file_target(sandbox, {"files"}, request);
    target.query.push_back({"mode", in_octal(request.mode)});
    return remote_.put(std::move(target), content);
  }

  Task<Result<std::unique_ptr<ByteSource>>> download(const Caller& /*caller*/, Id sandbox,
                                                     const FileRequest& request) override {
    Target target = file_target(sandbox, {"archive"}, request);
    if (!request.destination.empty()) target.query.push_back({"name", request.destination});
    return open_download(remote_, std::move(target));
  }

  Task<Result<>> upload(const Caller& /*caller*/, Id sandbox, const FileRequest& request,
                        ByteSource& tar) override {
    return remote_.put(file_target(sandbox, {"archive"}, request), tar);
  }

  Task<Result<std::unique_ptr<Duplex>>> connect(const Caller& /*caller*/, Id sandbox,
                                                int64_t port) override {
    return open_tunnel(remote_, sandbox_target(sandbox, {"ports", concat(port), "tcp"}));
  }

 private:
  const Remote& remote_;
};

}  // namespace

std::unique_ptr<Sandboxes> remote_sandboxes(const Remote& remote) {
  return std::make_unique<RemoteSandboxes>(remote);
}

}  // namespace dsec
