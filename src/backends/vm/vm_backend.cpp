#include "backends/vm/vm_backend.h"

#include <algorithm>

#include "async/worker_pool.h"
#include "backends/desktop.h"
#include "backends/vm/machines.h"
#include "base/cores.h"
#include "base/log.h"
#include "egress/gateway.h"

namespace dsec::backends {
namespace {

size_t machine_worker_count() { return std::clamp<size_t>(2 * core_count(), 4, 64); }

class VmBackend final : public Backend {
 public:
  VmBackend(std::unique_ptr<Backend> cells, std::unique_ptr<Machines> machines)
      : cells_(std::move(cells)), machines_(std::move(machines)) {}

  size_t most_layers() const override { return cells_->most_layers(); }

  Result<> recover(const std::map<Handle, RootLayers>& wanted,
                   const std::set<Handle>& paused) override {
    machines_->remove_all_but(wanted);
    DSEC_TRY(cells_->recover(wanted, paused));
    for (const auto& [handle, layers] : wanted) {
      const auto machine = machines_->find(handle);
      if (!machine || machine->has_ended()) continue;
      // Calls wait on its link meanwhile.
      starters_.post([machine, resumes = machine->is_paused() && !paused.contains(handle)] {
        const Result<> adopted = resumes ? machine->resume() : machine->adopt();
        if (adopted) return;
        log_warning("could not take over a machine: " + adopted.error().message);
        machine->give_up_on();
      });
    }
    return {};
  }

  Task<Result<Started>> start(const Launch& launch) override {
    if (launch.spec.backend == BackendKind::container) return cells_->start(launch);
    return start_machine(launch);
  }

  Result<Fd> connect(const Handle& handle) override {
    const auto machine = machines_->find(handle);
    return machine ? machine->link().connect(wire::Service::guest) : cells_->connect(handle);
  }

  Result<bool> snapshot(const Handle& handle, const SnapshotJob& job, layers::erofs::Tree& tree,
                        layers::erofs::DataSink& data) override {
    const auto machine = machines_->find(handle);
    if (!machine) return cells_->snapshot(handle, job, tree, data);
    if (job.is_halted) {
      // A server that was killed may have left that undone.
      DSEC_TRY(machines_->halt(handle));
      if (const auto loss = machine->record().loss) return Failure(*loss);
    }
    return machine->snapshot(*cells_, job, tree, data);
  }

  Result<Origin> save(const Handle& handle, const SnapshotJob& job) override {
    const auto machine = machines_->find(handle);
    return machine ? machine->save(job) : cells_->save(handle, job);
  }

  Result<> pause(const Handle& handle, const MayGoOn& may_go_on) override {
    const auto machine = machines_->find(handle);
    return machine ? machine->pause(may_go_on) : cells_->pause(handle, may_go_on);
  }

  Result<> resume(const Handle& handle) override {
    const auto machine = machines_->find(handle);
    return machine ? machine->resume() : cells_->resume(handle);
  }

  Result<PauseResult> reclaim(const Handle& handle,
                              const std::function<bool()>& is_wanted) override {
    const auto machine = machines_->find(handle);
    if (!machine || !machine->is_paused()) return cells_->reclaim(handle, is_wanted);
    DSEC_ASSIGN(const int64_t before, machine->write_out());
    return PauseResult{.memory_bytes_before = before};
  }

  Result<> prefetch(const Handle& handle, const std::function<bool()>& is_wanted) override {
    if (const auto machine = machines_->find(handle)) machine->read_in();
    return cells_->prefetch(handle, is_wanted);
  }

  JailParts jail() override { return cells_->jail(); }
  egress::Gateway& gateway() override { return cells_->gateway(); }

  LimitsHit limits_hit(const Handle& handle) override {
    const auto machine = machines_->find(handle);
    if (!machine) return cells_->limits_hit(handle);
    gateway().flush_events(handle);
    const wire::MachineGauge gauge = machine->gauge();
    auto sane = [](int64_t count) { return std::clamp<int64_t>(count, 0, INT32_MAX); };
    return {sane(gauge.memory_kills), sane(gauge.refused_forks), gauge.disk_is_full};
  }

  Result<SandboxUsage> usage(const Handle& handle, bool in_full) override {
    const auto machine = machines_->find(handle);
    if (!machine) return cells_->usage(handle, in_full);
    DSEC_ASSIGN(SandboxUsage usage,
                machine->is_paused() ? SandboxUsage() : cells_->usage(handle, in_full));
    usage.cpu_seconds += machine->record().earlier_cpu_seconds;
    if (!in_full) return usage;
    const wire::MachineGauge gauge = machine->gauge();
    usage.pids = gauge.pids;
    usage.disk_bytes = gauge.disk_bytes;
    return usage;
  }

  Result<HostResources> host_resources() override { return cells_->host_resources(); }

  std::optional<std::string> accelerator(const Handle& handle) override {
    const auto machine = machines_->find(handle);
    if (!machine) return std::nullopt;
    return std::string(name_of(machine->record().shape.accelerator));
  }

  std::shared_ptr<Desktop> desktop(const Handle& handle) override {
    return std::dynamic_pointer_cast<Desktop>(machines_->find(handle));
  }

  std::optional<Demise> demise(const Handle& handle) override {
    const auto machine = machines_->find(handle);
    return machine ? machine->demise() : cells_->demise(handle);
  }

  Task<Result<>> halt(const Handle& handle) override {
    return machines_->find(handle) ? halt_machine(handle) : cells_->halt(handle);
  }

  Task<Result<>> remove(const Handle& handle) override {
    return machines_->find(handle) ? remove_machine(handle) : cells_->remove(handle);
  }

  Task<Result<>> tidy() override { return cells_->tidy(); }

  void stop_waiting() override { machines_->abandon_all(); }

  void shut_down() override {
    stop_waiting();
    for (WorkerPool* pool : {&starters_, &halters_, &removers_}) pool->stop();
    cells_->shut_down();
  }

 private:
  Task<Result<Started>> start_machine(const Launch& launch) {
    auto work = [&] { return machines_->start(launch); };
    DSEC_CO_ASSIGN(Handle handle, co_await starters_.run(work));
    co_return Started{std::move(handle)};
  }

  Task<Result<>> halt_machine(const Handle& handle) {
    auto work = [&] { return machines_->halt(handle); };
    co_return co_await halters_.run(work);
  }

  Task<Result<>> remove_machine(const Handle& handle) {
    auto work = [&] { return machines_->remove(handle); };
    DSEC_CO_TRY(co_await removers_.run(work));
    co_return co_await cells_->remove(handle);
  }

  std::unique_ptr<Backend> cells_;
  std::unique_ptr<Machines> machines_;
  // Apart, so that neither a boot nor the copy of a disk holds up a stop.
  WorkerPool starters_{2 * machine_worker_count()};
  WorkerPool halters_{machine_worker_count()};
  WorkerPool removers_{machine_worker_count()};
};

}  // namespace

Result<std::unique_ptr<Backend>> add_virtual_machines(std::unique_ptr<Backend> containers,
                                                      const VmOptions& options) {
  DSEC_ASSIGN(auto machines, Machines::open(options, *containers));
  return std::make_unique<VmBackend>(std::move(containers), std::move(machines));
}

}  // namespace dsec::backends
