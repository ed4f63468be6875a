// How a machine begins, is taken over and ends. machine_saving.cpp has the rest.

#include "backends/microvm/machine.h"

#include <filesystem>

#include "backends/microvm/initrd.h"
#include "backends/microvm/patient_read.h"
#include "base/file.h"
#include "base/random.h"
#include "jail/disk_template.h"
#include "json/json.h"

namespace dsec::backends {
namespace {

constexpr const char* record_file = "/record.json";

// For the VMM itself, the code that it translates, and writes on their way to the disk.
constexpr int64_t vmm_mb = 512;
constexpr int64_t vmm_threads = 256;

constexpr int64_t brief_wake_seconds = 5;
constexpr int64_t gauge_seconds = 3;
constexpr double slow_gauge_seconds = 2;
constexpr double gauge_rest_seconds = 30;

std::string boot_of_host() {
  return std::string(trim(read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id").value_or("")));
}

Result<> go_on() { return {}; }

}  // namespace

Result<> remove_folder(const std::string& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  return error ? system_failure("remove " + path, error.value()) : Result<>();
}

SavedMachine::~SavedMachine() { best_effort(remove_folder(dir_)); }

Machine::Machine(const MachineSite& site, const std::string& name, MachineRecord record,
                 RootLayers layers, std::unique_ptr<MachineLink> link)
    : site_(site),
      cell_(site, name),
      paused_dir_(cell_.dir() + "/paused"),
      layers_(std::move(layers)),
      link_(std::move(link)),
      record_(std::move(record)) {}

Result<std::shared_ptr<Machine>> Machine::make(const MachineSite& site, const std::string& name,
                                               MachineRecord record, RootLayers layers) {
  DSEC_ASSIGN(auto link, MachineLink::open());
  record.boot_id = boot_of_host();
  auto made = std::make_shared<Machine>(site, name, record, std::move(layers), std::move(link));
  DSEC_TRY(make_dir(AT_FDCWD, made->cell_.dir(), 0700));
  DSEC_TRY(write_file(AT_FDCWD, made->cell_.dir() + record_file, json::dump(record), 0600));
  return made;
}

Result<std::shared_ptr<Machine>> Machine::find(const MachineSite& site, const std::string& name) {
  DSEC_ASSIGN(const std::string text,
              read_file(AT_FDCWD, concat(site.dir, "/", name, record_file)));
  DSEC_ASSIGN(const auto record, json::parse<MachineRecord>(text, json::Unknown::ignore));
  if (record.boot_id != boot_of_host()) return not_found("the host has been restarted since");
  DSEC_ASSIGN(auto link, MachineLink::open());
  auto found = std::make_shared<Machine>(site, name, record, RootLayers(), std::move(link));
  found->is_paused_ = !record.is_halted && access(found->paused_dir_.c_str(), F_OK) == 0;
  // A server may have been killed between saving it and ending its VMM.
  if (found->is_paused_) DSEC_TRY(found->cell_.end());
  found->awaits_adoption_ = !record.is_halted && found->cell_.is_alive();
  if (!found->is_paused_ && !found->awaits_adoption_) found->link_->end();
  return found;
}

MachineRecord Machine::record() const {
  const std::lock_guard lock(mutex_);
  return record_;
}

Result<> Machine::change_record(const std::function<void(MachineRecord&)>& change) {
  {
    const std::lock_guard lock(mutex_);
    change(record_);
  }
  return replace_file(AT_FDCWD, cell_.dir() + record_file, json::dump(record()), 0600);
}

MayGoOn Machine::unless_abandoned(const MayGoOn& may_go_on) const {
  return [this, may_go_on] {
    return is_abandoned_ ? platform_fault("the machine is being given up")
                         : (may_go_on ? may_go_on : go_on)();
  };
}

jail::Limits Machine::limits(double least_cores) const {
  const MachineRecord now = record();
  return {.memory_bytes = (now.shape.memory_mb + (now.shape.memory_mb / 128) + vmm_mb) * MiB,
          .cpu_cores = std::max(now.cpu_cores, least_cores),
          .pids = now.shape.cpus + vmm_threads,
          .cpu_class =
              now.qos == Qos::latency_sensitive ? jail::CpuClass::favoured : jail::CpuClass::idle};
}

Result<InitCall> Machine::call_init(int64_t seconds, const MayGoOn& may_wait) {
  DSEC_ASSIGN(Fd socket, link_->connect(wire::Service::init));
  return InitCall(std::move(socket), for_at_most(seconds, unless_abandoned(may_wait)));
}

Result<> Machine::wake(int64_t seconds, const MayGoOn& may_wait) {
  DSEC_ASSIGN(InitCall call, call_init(seconds, may_wait));
  const Result<std::string> ready = call.ask(wire::FrameType::wake);
  // It started with a whole core, whatever its limit.
  if (record().cpu_cores < 1) DSEC_TRY(cell_.limit(limits(0)));
  const Result<std::string> woken =
      call.ask(wire::FrameType::data, wire::encode(wire::Wake{unix_seconds(), random_hex(64)}));
  DSEC_TRY(ready);
  DSEC_TRY(woken);
  // Any connection has the guest restart the clock of its timeouts.
  best_effort(link_->connect(wire::Service::guest));
  return {};
}

Result<> Machine::wake_in_its_own_time() {
  const Result<> woken = with_blame(wake(brief_wake_seconds, {}));
  return woken || woken.error().cause == Cause::sandbox ? Result<>() : woken;
}

// A call can be closed by the machine, and with it.
Result<> Machine::with_blame(Result<> done) const {
  const bool was_closed =
      failed_with(done, ECONNRESET) || failed_with(done, EPIPE) || failed_with(done, ECONNREFUSED);
  if (was_closed && demise()) done.error().cause = Cause::sandbox;
  return done;
}

void Machine::give_up_on() {
  if (!is_abandoned_) link_->end();
}

Result<> Machine::note_halt(const Result<>& copied) {
  return change_record([&](MachineRecord& record) {
    record.is_halted = true;
    if (!copied) record.loss = copied.error();
  });
}

Result<> Machine::boot(const LayerMap& layers, const wire::BootOrder& order,
                       const MayGoOn& may_wait) {
  const std::lock_guard turn(turn_);
  const Shape shape = record().shape;
  DSEC_ASSIGN(const jail::DiskTemplate blank, jail::DiskTemplate::make(shape.disk_mb * MiB));
  for (const char* name : {disk_file, docker_disk_file}) {
    DSEC_ASSIGN(const Fd disk,
                open_at(AT_FDCWD, cell_.dir() + name, O_WRONLY | O_CREAT | O_EXCL, 0600));
    DSEC_TRY(blank.write_to(disk));
  }
  DSEC_ASSIGN(Fd initrd, make_initrd(shape, order));
  DSEC_TRY(cell_.start(shape, layers, std::move(initrd), limits(1)));
  Result<Fd> socket = cell_.connect_link();
  if (!socket) return cell_.explain(socket.error());
  link_->attach(std::move(*socket), false);
  const Result<> woken = wake(start_seconds, may_wait);
  // Nothing of the sandbox's has run yet.
  return woken ? woken : caused_by(Cause::platform, cell_.explain(woken.error()));
}

Result<> Machine::adopt() {
  const std::lock_guard turn(turn_);
  return finish_adoption();
}

// The last server may have been killed at any point of a save or a restore.
Result<> Machine::finish_adoption() {
  if (!std::exchange(awaits_adoption_, false)) return {};
  Result<Fd> socket = cell_.connect_link();
  if (!socket) link_->end();
  DSEC_ASSIGN(Fd link, std::move(socket));
  link_->attach(std::move(link), true);
  DSEC_ASSIGN(const auto control, cell_.control(for_at_most(start_seconds, unless_abandoned({}))));
  DSEC_TRY(control->run());
  return wake_in_its_own_time();
}

Result<> Machine::end() {
  const std::lock_guard turn(turn_);
  link_->end();
  is_paused_ = false;
  DSEC_TRY(cell_.end());
  for (const char* name : {memory_file, disk_file, docker_disk_file})
    unlink((cell_.dir() + name).c_str());
  return remove_folder(paused_dir_);
}

wire::MachineGauge Machine::gauge() {
  std::unique_lock lock(mutex_);
  if (is_paused_ || Clock::now() < no_gauge_until_) return last_gauge_;
  lock.unlock();
  auto ask = [&]() -> Result<wire::MachineGauge> {
    DSEC_ASSIGN(InitCall call, call_init(gauge_seconds, {}));
    DSEC_ASSIGN(const std::string reply, call.ask(wire::FrameType::gauge));
    return wire::decode<wire::MachineGauge>(reply);
  };
  const Clock::time_point asked_at = Clock::now();
  const Result<wire::MachineGauge> given = ask();
  lock.lock();
  if (given) last_gauge_ = *given;
  // One that is slow to answer must not keep the node's few observers waiting.
  if (seconds_since(asked_at) > slow_gauge_seconds)
    no_gauge_until_ = after_seconds(gauge_rest_seconds);
  return last_gauge_;
}

std::optional<Demise> Machine::demise() const {
  const bool vmm_has_ended = link_->trouble() != 0 && link_->trouble() != EPROTO;
  if (link_->trouble() == ECANCELED && cell_.is_alive()) return std::nullopt;
  if (vmm_has_ended && !cell_.was_shut_down()) return std::nullopt;
  Demise demise = {.console_log = cell_.console()};
  if (vmm_has_ended && demise.console_log.contains("Kernel panic"))
    demise.reason = EndReason::kernel_panic;
  return demise;
}

}  // namespace dsec::backends
