#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "async/task.h"
#include "backends/jail_parts.h"
#include "backends/snapshot_job.h"
#include "base/fd.h"
#include "base/units.h"
#include "egress/access.h"
#include "gpu/access.h"
#include "jail/host_mounts.h"
#include "layers/catalog.h"
#include "model/pause.h"
#include "model/sandbox.h"
#include "wire/messages.h"

namespace dsec::egress {
class Gateway;
}

namespace dsec::backends {

// A sandbox with its memory and its running processes, as a backend that can has saved it.
class SavedMachine;
using Origin = std::shared_ptr<const SavedMachine>;

class Desktop;

struct Launch {
  SandboxSpec spec;  // with the defaults filled in
  std::string project;
  RootLayers layers;
  wire::GuestConfig guest;
  Deadline deadline = never;  // for work that has not begun
  egress::Access access;
  gpu::Access gpus;
  std::vector<jail::HostMount> mounts;
  bool is_grader = false;  // so its guest must be beyond the reach of what runs there
  Origin origin;           // if it is to be a copy of that, whose guest needs no start-up
};

struct Started {
  std::string handle;
  bool is_configured = false;  // its guest has been told the launch's `guest`
};

// How a sandbox brought about its own end.
struct Demise {
  EndReason reason = EndReason::wrecked;
  std::string console_log;
};

// The counts are since the instance started.
struct LimitsHit {
  int64_t memory_kills = 0;
  int64_t refused_forks = 0;
  bool disk_is_full = false;
};

// What all instances share.
struct HostResources {
  int64_t memory_bytes = 0;
  int64_t available_bytes = 0;  // free, or page cache
  int64_t pids = 0;
  int64_t free_pids = 0;
};

// One way to isolate a guest. A handle names an instance, to this server and to later ones.
class Backend {
 public:
  using Handle = std::string;

  virtual ~Backend() = default;
  virtual size_t most_layers() const = 0;

  // Blocking, and first. Removes every instance but the `wanted`, whole or half made, and lets
  // those run on, but for the `paused`.
  virtual Result<> recover(const std::map<Handle, RootLayers>& wanted,
                           const std::set<Handle>& paused) = 0;

  // Gives a guest that accepts connections, or leaves nothing.
  virtual Task<Result<Started>> start(const Launch& launch) = 0;

  // A new non-blocking connection to the guest. ECONNREFUSED means that the guest is dead.
  virtual Result<Fd> connect(const Handle& handle) = 0;

  // Blocking, and one at a time for an instance. Makes a layer of what it has changed, as of one
  // instant. False if that is nothing. `halt` and `remove` wait for its pause to end.
  virtual Result<bool> snapshot(const Handle& handle, const SnapshotJob& job,
                                layers::erofs::Tree& tree, layers::erofs::DataSink& data) = 0;

  // The same for all of its state, with `job`'s three steps. Null for an instance that has only a
  // disk to copy.
  virtual Result<Origin> save(const Handle& /*handle*/, const SnapshotJob& /*job*/) {
    return nullptr;
  }

  // These four block. `pause` and `resume` take turns with each other and with `snapshot`. A pause
  // outlasts the server, and one that fails leaves the instance running.
  virtual Result<> pause(const Handle& handle, const std::function<Result<>()>& may_go_on) = 0;
  virtual Result<> resume(const Handle& handle) = 0;
  // They take a paused or idle instance's memory and bring it back, while it `is_wanted`.
  virtual Result<PauseResult> reclaim(const Handle& handle,
                                      const std::function<bool()>& is_wanted) = 0;
  virtual Result<> prefetch(const Handle& handle, const std::function<bool()>& is_wanted) = 0;

  virtual JailParts jail() = 0;

  // It knows an instance by its handle, from `start` until `halt`.
  virtual egress::Gateway& gateway() = 0;

  // Blocking, briefly. Nothing for an instance that has ended. It also brings the gateway's events
  // in the journal up to date.
  virtual LimitsHit limits_hit(const Handle& handle) = 0;

  // These two block, briefly. Without `in_full` it measures only CPU and memory, at less cost.
  virtual Result<SandboxUsage> usage(const Handle& handle, bool in_full) = 0;
  virtual Result<HostResources> host_resources() = 0;

  // "kvm" or "tcg", for a virtual machine.
  virtual std::optional<std::string> accelerator(const Handle& /*handle*/) { return std::nullopt; }

  // Null unless it is a full VM.
  virtual std::shared_ptr<Desktop> desktop(const Handle& /*handle*/) { return nullptr; }

  // Blocking, briefly. For an instance whose guest is dead, unless that is the host's doing.
  virtual std::optional<Demise> demise(const Handle& /*handle*/) { return std::nullopt; }

  // Ends the processes and keeps the disk.
  virtual Task<Result<>> halt(const Handle& handle) = 0;

  // Succeeds if it is gone.
  virtual Task<Result<>> remove(const Handle& handle) = 0;

  // Lets go of layers that are no longer wanted.
  virtual Task<Result<>> tidy() = 0;

  // Has calls that wait for an instance give up, so that their callers can be stopped.
  virtual void stop_waiting() {}

  // Blocking, and last. Instances run on.
  virtual void shut_down() = 0;
};

}  // namespace dsec::backends
