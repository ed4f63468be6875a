#include "backends/container/container_backend.h"

#include <algorithm>

#include "async/worker_pool.h"
#include "backends/container/cell_pool.h"
#include "backends/container/standbys.h"
#include "base/cores.h"
#include "base/log.h"
#include "base/syscall.h"
#include "jail/overlay.h"

namespace dsec::backends {
namespace {

// The work mostly waits for the kernel, so there are more threads than cores.
size_t worker_count() { return std::clamp<size_t>(4 * core_count(), 8, 128); }

class ContainerBackend final : public Backend {
 public:
  ContainerBackend(std::unique_ptr<Cells> cells, const ContainerOptions& options)
      : cells_(std::move(cells)),
        pool_(*cells_, options.prepared_cells),
        standbys_(*cells_, pool_, events::Journal(options.state_dir), options.prepared_cells / 2) {}

  size_t most_layers() const override { return jail::most_layers; }

  Result<> recover(const std::map<Handle, RootLayers>& wanted,
                   const std::set<Handle>& paused) override {
    DSEC_ASSIGN(const std::set<std::string> found, cells_->list());
    for (const std::string& cell : found) {
      if (wanted.contains(cell)) {
        if (!paused.contains(cell)) DSEC_TRY(cells_->thaw(cell));
        cells_->adopt(cell);
      } else if (const Result<> removed = cells_->remove(cell); !removed) {
        log_warning("could not remove a half-made sandbox: " + removed.error().message);
      }
    }
    pool_.refill();
    return {};
  }

  Task<Result<Started>> start(const Launch& launch) override {
    auto work = [&] { return start_now(launch); };
    co_return co_await builders_.run(work);
  }

  Result<Fd> connect(const Handle& handle) override { return cells_->sockets().connect(handle); }

  Result<bool> snapshot(const Handle& handle, const SnapshotJob& job, layers::erofs::Tree& tree,
                        layers::erofs::DataSink& data) override {
    return cells_->snapshot(handle, job, tree, data);
  }

  Result<> pause(const Handle& handle, const std::function<Result<>()>& may_go_on) override {
    return cells_->pause(handle, may_go_on);
  }

  Result<> resume(const Handle& handle) override { return cells_->thaw(handle); }

  Result<PauseResult> reclaim(const Handle& handle,
                              const std::function<bool()>& is_wanted) override {
    return cells_->reclaim(handle, is_wanted);
  }

  Result<> prefetch(const Handle& handle, const std::function<bool()>& is_wanted) override {
    return cells_->prefetch(handle, is_wanted);
  }

  JailParts jail() override { return cells_->jail(); }
  egress::Gateway& gateway() override { return cells_->gateway(); }

  LimitsHit limits_hit(const Handle& handle) override {
    gateway().flush_events(handle);
    return cells_->limits_hit(handle);
  }

  Result<SandboxUsage> usage(const Handle& handle, bool in_full) override {
    return cells_->usage(handle, in_full);
  }

  Result<HostResources> host_resources() override { return cells_->host_resources(); }

  std::optional<Demise> demise(const Handle& handle) override { return cells_->demise(handle); }

  Task<Result<>> halt(const Handle& handle) override {
    auto work = [&] { return cells_->halt(handle); };
    co_return co_await removers_.run(work);
  }

  Task<Result<>> remove(const Handle& handle) override {
    auto work = [&] { return cells_->remove(handle); };
    co_return co_await removers_.run(work);
  }

  Task<Result<>> tidy() override {
    auto work = [&] {
      standbys_.tidy();
      return cells_->trim_layers();
    };
    co_return co_await removers_.run(work);
  }

  void shut_down() override {
    builders_.stop();
    removers_.stop();
    standbys_.drain();
    pool_.drain();
  }

 private:
  Result<Started> start_now(const Launch& launch) {
    if (Clock::now() > launch.deadline) {
      return overloaded("the node was making other sandboxes until the timeout");
    }
    DSEC_ASSIGN(const Recipe recipe, cells_->recipe_for(launch));
    pool_.note_create(recipe.disk_mb);
    if (std::optional<Handle> standby = standbys_.take(launch, recipe))
      return Started{.handle = std::move(*standby), .is_configured = true};
    const Defer refill([&] { pool_.refill(); });
    DSEC_ASSIGN(Handle cell, launch_cell(recipe));
    DSEC_TRY(cells_->equip(cell, launch));
    return Started{std::move(cell)};
  }

  Result<Handle> launch_cell(const Recipe& recipe) {
    if (const std::optional<PreparedCell> prepared = pool_.take()) {
      const Result<> launched = cells_->launch(*prepared, recipe);
      if (launched) return prepared->name;
      // Only a cell that was killed while it waited is worth another try.
      if (!failed_with(launched, EPIPE)) return Failure(launched.error());
    }
    DSEC_ASSIGN(const PreparedCell cell, cells_->prepare(recipe.disk_mb));
    DSEC_TRY(cells_->launch(cell, recipe));
    return cell.name;
  }

  std::unique_ptr<Cells> cells_;
  CellPool pool_;
  Standbys standbys_;
  // Apart, so that a burst of creates never holds up a stop.
  WorkerPool builders_{worker_count()};
  WorkerPool removers_{2 * worker_count()};
};

}  // namespace

Result<std::unique_ptr<Backend>> open_container_backend(const ContainerOptions& options) {
  DSEC_ASSIGN(auto cells, Cells::open(options));
  return std::make_unique<ContainerBackend>(std::move(cells), options);
}

Result<> destroy_containers(const std::string& state_dir) { return Cells::destroy_all(state_dir); }

}  // namespace dsec::backends
