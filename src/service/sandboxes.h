#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "async/stream.h"
#include "async/task.h"
#include "model/caller.h"
#include "model/command.h"
#include "model/files.h"
#include "model/image.h"
#include "model/sandbox.h"

namespace dsec {

// In model/grading.h, event_log.h and pause.h, which few of this header's users need.
struct Changes;
struct ChangesRequest;
struct EventLog;
struct GradeRequest;
struct GradeResult;
struct PauseResult;

// A process's output as it comes. Dropping it leaves the process running.
class OutputStream {
 public:
  // Chunks, and last the result, whose own output fields are empty.
  using Item = std::variant<OutputChunk, CommandResult>;

  virtual ~OutputStream() = default;
  virtual Task<Result<Item>> next() = 0;

  // Fails the `next` under way, and all later ones.
  virtual void close() = 0;
};

// Everything that can be done with sandboxes. Calls may come from any event loop, and check their
// own arguments. A call on an ended sandbox fails with sandbox_gone, and on an unknown one, or
// another project's, with not_found.
class Sandboxes {
 public:
  using Id = const std::string&;

  virtual ~Sandboxes() = default;

  virtual Task<Result<std::vector<SandboxInfo>>> create(const Caller& caller,
                                                        const CreateRequest& request) = 0;
  // Ends the create with this request id and what it made, even if it has yet to arrive.
  virtual Task<Result<>> cancel_create(const Caller& caller, Id request_id) = 0;
  // Answers for an ended sandbox too.
  virtual Task<Result<SandboxInfo>> info(const Caller& caller, Id sandbox) = 0;
  // Oldest first, unless the filter has a limit.
  virtual Task<Result<std::vector<SandboxInfo>>> list(const Caller& caller,
                                                      const SandboxFilter& filter) = 0;
  // Returns once nothing of it is left. Succeeds if it has ended.
  virtual Task<Result<>> stop(const Caller& caller, Id sandbox, const StopRequest& request) = 0;

  virtual Task<Result<>> set_lifetime(const Caller& caller, Id sandbox,
                                      LifetimeRequest request) = 0;

  // These two are for a sandbox with `spec.main`. A start succeeds if the command is running.
  virtual Task<Result<SandboxInfo>> start_main(const Caller& caller, Id sandbox) = 0;
  // Returns once `main.phase()` is another, the sandbox has gone, or some seconds have passed. It
  // leaves a paused one paused, and measures no usage.
  virtual Task<Result<SandboxInfo>> await_main(const Caller& caller, Id sandbox, int64_t phase) = 0;

  // Until it is resumed, none of its timeouts run. Every call that is not answered from the node's
  // records resumes it first. Both succeed if it is in that state already.
  virtual Task<Result<PauseResult>> pause(const Caller& caller, Id sandbox) = 0;
  virtual Task<Result<>> resume(const Caller& caller, Id sandbox) = 0;

  // These two take the disk as it is at one instant. The sandbox runs on.
  virtual Task<Result<ImageInfo>> pack_diff(const Caller& caller, Id sandbox,
                                            const PackRequest& request) = 0;
  // `cancel_create` ends it, as it does a create.
  virtual Task<Result<std::vector<SandboxInfo>>> fork(const Caller& caller, Id sandbox,
                                                      const ForkRequest& request) = 0;

  // Returns once connections that the rules do not allow have been cut.
  virtual Task<Result<>> set_network(const Caller& caller, Id sandbox,
                                     const NetworkRules& rules) = 0;
  virtual Task<Result<>> set_endpoint(const Caller& caller, Id job, Id name,
                                      const EndpointRequest& request) = 0;

  virtual Task<Result<>> set_baseline(const Caller& caller, Id sandbox) = 0;
  virtual Task<Result<Changes>> changes(const Caller& caller, Id sandbox,
                                        const ChangesRequest& request) = 0;
  virtual Task<Result<GradeResult>> grade(const Caller& caller, Id sandbox,
                                          const GradeRequest& request) = 0;
  // Those numbered above `after`. Answers for an ended sandbox too.
  virtual Task<Result<EventLog>> events(const Caller& caller, Id sandbox, int64_t after) = 0;

  virtual Task<Result<CommandResult>> run(const Caller& caller, Id sandbox,
                                          const CommandSpec& spec) = 0;
  virtual Task<Result<ProcessInfo>> spawn(const Caller& caller, Id sandbox,
                                          const CommandSpec& spec) = 0;
  // The spawned processes, running and ended.
  virtual Task<Result<std::vector<ProcessInfo>>> processes(const Caller& caller, Id sandbox) = 0;
  virtual Task<Result<ProcessInfo>> process(const Caller& caller, Id sandbox, Id process) = 0;
  virtual Task<Result<CommandResult>> wait(const Caller& caller, Id sandbox, Id process) = 0;
  // The next run of a main command can be followed before it starts.
  virtual Task<Result<std::unique_ptr<OutputStream>>> follow(const Caller& caller, Id sandbox,
                                                             Id process, OutputCursor cursor) = 0;
  // Returns once the process's input has taken `bytes`.
  virtual Task<Result<>> feed(const Caller& caller, Id sandbox, Id process, std::string_view bytes,
                              bool close) = 0;
  virtual Task<Result<>> signal(const Caller& caller, Id sandbox, Id process,
                                SignalRequest request) = 0;
  virtual Task<Result<>> resize(const Caller& caller, Id sandbox, Id process,
                                TerminalSize size) = 0;
  // Ends the whole tree of a run or spawned process, even if its start has yet to arrive.
  virtual Task<Result<>> kill(const Caller& caller, Id sandbox, Id process) = 0;

  virtual Task<Result<FileInfo>> stat(const Caller& caller, Id sandbox,
                                      const FileRequest& request) = 0;
  virtual Task<Result<std::vector<FileInfo>>> list_dir(const Caller& caller, Id sandbox,
                                                       const FileRequest& request) = 0;
  virtual Task<Result<>> move(const Caller& caller, Id sandbox, const FileRequest& request) = 0;
  virtual Task<Result<>> remove(const Caller& caller, Id sandbox, const FileRequest& request) = 0;
  virtual Task<Result<std::unique_ptr<ByteSource>>> read_file(const Caller& caller, Id sandbox,
                                                              const FileRequest& request) = 0;
  // Replaces the file whole or not at all, and makes its parents.
  virtual Task<Result<>> write_file(const Caller& caller, Id sandbox, const FileRequest& request,
                                    ByteSource& content) = 0;
  // A tar whose first entry, ".", is the path itself: a directory, followed by its tree, or a file.
  // With a `destination` that entry has this name, and a symbolic link is given as it is.
  virtual Task<Result<std::unique_ptr<ByteSource>>> download(const Caller& caller, Id sandbox,
                                                             const FileRequest& request) = 0;
  // Merges a tar into the directory at the path, which it makes. A bad tar changes nothing.
  virtual Task<Result<>> upload(const Caller& caller, Id sandbox, const FileRequest& request,
                                ByteSource& tar) = 0;

  // TCP to a port on the sandbox's loopback.
  virtual Task<Result<std::unique_ptr<Duplex>>> connect(const Caller& caller, Id sandbox,
                                                        int64_t port) = 0;
};

}  // namespace dsec
