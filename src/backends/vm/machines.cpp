#include "backends/vm/machines.h"

#include <sys/statvfs.h>

#include "backends/vm/full/full_vm.h"
#include "backends/vm/micro/micro_vm.h"
#include "backends/vm/patient_read.h"
#include "backends/vm/qemu/qemu.h"
#include "base/defer.h"
#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "egress/gateway.h"
#include "jail/pinned_networks.h"
#include "wire/codec.h"

namespace dsec::backends {
namespace {

// Below this, running sandboxes need the rest more than a new one does.
constexpr uint64_t least_room_for_a_machine = 512 * MiB;

// Several times what a boot under KVM takes.
constexpr double trial_cpu_seconds = 6;
constexpr int64_t trial_seconds = 60;

std::string machines_dir(const std::string& state_dir) { return state_dir + "/machines"; }

Result<Machines::MachinePtr> open_machine(const MachineSite& site, const std::string& name,
                                          const MachineRecord& record, const RootLayers& layers) {
  if (record.shape.pc) return FullVm::open(site, name, record, layers);
  return MicroVm::open(site, name, record, layers);
}

Result<Machines::MachinePtr> find_machine(const MachineSite& site, const std::string& name) {
  DSEC_ASSIGN(const MachineRecord record, Machine::find_record(site, name));
  DSEC_ASSIGN(Machines::MachinePtr machine, open_machine(site, name, record, {}));
  DSEC_TRY(machine->take_stock());
  return machine;
}

wire::BootOrder boot_order_for(const SandboxSpec& spec, const Shape& shape,
                               const LayerMap& layers) {
  return {.layers_are_memory = shape.layer_device == LayerDevice::pmem,
          .system = layers.system,
          .images = layers.images,
          .snapshots = layers.snapshots,
          .cpu_count = shape.cpus,
          .memory_bytes = spec.memory_limit_mb << 20,
          .pids = spec.pids_limit,
          .shm_size_mb = spec.shm_size_mb.value_or(1),
          .protected_paths = spec.protected_paths,
          .resolver_configuration = egress::resolver_configuration()};
}

}  // namespace

Result<> remove_machine_files(const std::string& state_dir) {
  return remove_folder(machines_dir(state_dir));
}

Machines::Machines(const VmOptions& options, Backend& cells,
                   const std::shared_ptr<const PcVmm>& vmm)
    : options_(options),
      cells_(cells),
      site_{cells.jail(), vmm, vmm, machines_dir(options.state_dir)},
      templates_(options.settings.templates) {}

Result<std::unique_ptr<Machines>> Machines::open(const VmOptions& options, Backend& cells) {
  if (options.settings.templates < 0) return invalid_request("[vm] templates must not be negative");
  DSEC_ASSIGN(const auto vmm, open_qemu());
  auto opened = std::make_unique<Machines>(options, cells, vmm);
  DSEC_TRY(make_dir(AT_FDCWD, opened->site_.dir, 0700));
  DSEC_ASSIGN(const auto names, list_names(AT_FDCWD, opened->site_.dir));
  for (const std::string& name : names) {
    Result<MachinePtr> found = find_machine(opened->site_, name);
    if (found) {
      opened->machines_[name] = std::move(*found);
    } else if (const int why = found.error().system_errno; why != 0 && why != ENOENT) {
      return with_context(found.error(), "cannot take over a machine");
    } else if (const Result<> removed = opened->remove(name); !removed) {
      log_warning("could not remove what is left of a machine: " + removed.error().message);
    }
  }
  return opened;
}

Machines::MachinePtr Machines::find(const std::string& handle) const {
  const std::lock_guard lock(mutex_);
  const auto found = machines_.find(handle);
  return found == machines_.end() ? nullptr : found->second;
}

void Machines::remove_all_but(const std::map<std::string, RootLayers>& wanted) {
  for (const auto& [name, machine] : std::map(machines_)) {
    if (const auto layers = wanted.find(name); layers != wanted.end()) {
      machine->set_layers(layers->second);
    } else if (const Result<> removed = remove(name); !removed) {
      log_warning("could not remove a half-made machine: " + removed.error().message);
    }
  }
}

Result<std::string> Machines::start(const Launch& launch) {
  const MayGoOn may_wait = [&]() -> Result<> {
    if (is_stopping_) return overloaded("the server is stopping");
    if (Clock::now() > launch.deadline)
      return overloaded("the machine had not started by the timeout");
    return {};
  };
  DSEC_TRY(may_wait());
  if (struct statvfs disk = {}; statvfs(site_.dir.c_str(), &disk) == 0 &&
                                disk.f_bavail * disk.f_frsize < least_room_for_a_machine)
    return overloaded("the state directory's disk is nearly full");

  MachineRecord record = {.cpu_cores = launch.spec.cpu_cores_limit, .qos = launch.spec.qos};
  if (launch.origin) return copy(*launch.origin, record, launch, may_wait);
  DSEC_ASSIGN(record.shape, choose_shape(may_wait));
  record.shape.reports_free_pages = options_.reclaim_seconds > 0;
  return launch.spec.backend == BackendKind::fullvm ? boot_full_vm(record, launch, may_wait)
                                                    : boot_microvm(record, launch, may_wait);
}

Result<std::string> Machines::copy(const SavedMachine& saved, MachineRecord record,
                                   const Launch& launch, const MayGoOn& may_wait) {
  record.shape = saved.shape();
  return make(record, launch.layers, &launch.access,
              [&](Machine& machine) { return machine.start_from(saved, may_wait); });
}

Result<std::string> Machines::boot_full_vm(MachineRecord record, const Launch& launch,
                                           const MayGoOn& may_wait) {
  record.shape.pc = launch.spec.fullvm.value_or(FullVmSpec());
  fit_shape(record.shape, launch.spec, 0);
  return make(record, launch.layers, &launch.access,
              [&](Machine& machine) { return dynamic_cast<FullVm&>(machine).boot(may_wait); });
}

Result<std::string> Machines::boot_microvm(MachineRecord record, const Launch& launch,
                                           const MayGoOn& may_wait) {
  DSEC_ASSIGN(const LayerMap layers, LayerMap::open(record.shape, launch.layers));
  fit_shape(record.shape, launch.spec, layers.size);
  wire::BootOrder order = boot_order_for(launch.spec, record.shape, layers);
  order.reclaim_seconds = options_.reclaim_seconds;
  // Neither the paths nor the guest would hold against the kernel's own root.
  order.is_container = launch.is_grader || !order.protected_paths.empty();
  const Begin boot = [&](Machine& machine) {
    return dynamic_cast<MicroVm&>(machine).boot(layers, order, may_wait);
  };
  // A snapshot, such as a grader starts on, is used once.
  if (options_.settings.templates == 0 || !launch.layers.snapshots.empty())
    return make(record, launch.layers, &launch.access, boot);

  std::string key = wire::encode(record.shape) + wire::encode(order);
  for (const layers::LocalCopy& layer : launch.layers.images) key += layer->digest;
  DSEC_ASSIGN(const Origin saved, templates_.get(key, [&] {
    return make_template(record.shape, launch.layers, boot);
  }));
  return copy(*saved, record, launch, may_wait);
}

// Inside some virtual machines /dev/kvm opens, yet an ordinary kernel never comes up on it.
Result<Shape> Machines::choose_shape(const MayGoOn& may_wait) {
  DSEC_ASSIGN(Shape shape, shape_of_host(options_.settings));
  if (options_.settings.accelerator != Accelerator::automatic ||
      shape.accelerator != Accelerator::kvm)
    return shape;
  const std::lock_guard lock(trial_);
  if (!kvm_works_) {
    const Result<> booted = boot_for_trial(shape, may_wait);
    DSEC_TRY(may_wait());
    if (!booted)
      log_warning("machines are emulated, since KVM does not work: " + booted.error().message);
    kvm_works_ = booted.has_value();
  }
  if (kvm_works_ == false) shape.accelerator = Accelerator::tcg;
  return shape;
}

Result<> Machines::boot_for_trial(Shape shape, const MayGoOn& may_wait) {
  const SandboxSpec spec = {.memory_limit_mb = 64, .cpu_cores_limit = 1, .disk_limit_mb = 8};
  DSEC_ASSIGN(const LayerMap layers, LayerMap::open(shape, {}));
  fit_shape(shape, spec, layers.size);
  const MachineRecord record = {.shape = shape, .qos = Qos::latency_sensitive};
  DSEC_ASSIGN(const std::string name, make(record, {}, nullptr, [&](Machine& machine) {
                return dynamic_cast<MicroVm&>(machine).boot(
                    layers, boot_order_for(spec, shape, layers), for_at_most(trial_seconds, [&] {
                      // CPU time, so that a busy host passes.
                      return machine.vmm_cpu_seconds() < trial_cpu_seconds
                                 ? may_wait()
                                 : platform_fault("a small machine did not boot");
                    }));
              }));
  return remove(name);
}

// With no `access` it is not joined to the gateway.
Result<std::string> Machines::make(const MachineRecord& record, const RootLayers& layers,
                                   const egress::Access* access, const Begin& begin) {
  std::string name = random_hex(16);
  Defer undo([&] { best_effort(remove(name)); });
  DSEC_ASSIGN(const MachinePtr machine, open_machine(site_, name, record, layers));
  DSEC_TRY(machine->make_folder());
  {
    const std::lock_guard lock(mutex_);
    machines_[name] = machine;
  }
  DSEC_TRY(jail::pin_new_network(site_.jail.keeper, name));
  if (access != nullptr) DSEC_TRY(cells_.gateway().attach(name));
  if (access != nullptr && !access->is_blank()) DSEC_TRY(cells_.gateway().grant(name, *access));
  DSEC_TRY(begin(*machine));
  undo.cancel();
  return name;
}

Result<Origin> Machines::make_template(const Shape& shape, const RootLayers& layers,
                                       const Begin& boot) {
  // Others may be waiting for it, whatever the class of the one who asked first.
  const MachineRecord record = {.shape = shape,
                                .cpu_cores = static_cast<double>(shape.cpus + 1),
                                .qos = Qos::latency_sensitive};
  DSEC_ASSIGN(const std::string name, make(record, layers, nullptr, boot));
  const Defer discard([&] { best_effort(remove(name)); });
  Result<Origin> saved = find(name)->save({});
  if (!saved) return caused_by(Cause::platform, with_context(saved.error(), "save a template"));
  return saved;
}

Result<> Machines::leave_network(const std::string& handle) const {
  cells_.gateway().detach(handle);
  return jail::unpin_network(site_.jail.keeper, handle);
}

Result<> Machines::halt(const std::string& handle) {
  const MachinePtr machine = find(handle);
  if (!machine) return {};
  const std::unique_lock copy = machine->hold_copy();
  Result<> copied;
  if (!machine->record().is_halted) {
    copied = machine->put_changes_by();
    if (is_stopping_) return platform_fault("the server is stopping");
    if (!copied) copied = with_context(copied.error(), "its changes were lost when it was stopped");
    DSEC_TRY(machine->note_halt(copied));
  }
  DSEC_TRY(machine->end());
  DSEC_TRY(leave_network(handle));
  // What the sandbox brought about is for whoever reads the changes to hear.
  return copied || copied.error().cause == Cause::sandbox ? Result<>() : copied;
}

Result<> Machines::remove(const std::string& handle) {
  if (const MachinePtr machine = find(handle)) {
    machine->abandon();
    const std::unique_lock copy = machine->hold_copy();
    DSEC_TRY(machine->end());
  }
  DSEC_TRY(site_.jail.cgroups.remove_cell(handle));
  DSEC_TRY(leave_network(handle));
  DSEC_TRY(remove_folder(concat(site_.dir, "/", handle)));
  const std::lock_guard lock(mutex_);
  machines_.erase(handle);
  return {};
}

void Machines::abandon_all() {
  is_stopping_ = true;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, machine] : machines_) machine->abandon();
}

}  // namespace dsec::backends
