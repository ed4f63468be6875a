#include "backends/vm/full/full_vm.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "backends/vm/full/guest_files.h"
#include "backends/vm/full/input_player.h"
#include "backends/vm/init_call.h"
#include "backends/vm/patient_read.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "layers/disk/disk_layer.h"
#include "layers/disk/qcow2.h"

namespace dsec::backends {
namespace {

constexpr const char* guest_files_file = "/guest.tar";
constexpr const char* seed_file = "/seed";
constexpr const char* kept_disk_file = "/kept";
constexpr const char* console_fifo = "/input";
constexpr const char* screen_socket = "screen";
constexpr const char* input_socket = "input-control";

constexpr int64_t sync_seconds = 300;
constexpr int64_t most_console_bytes = 512 * KiB;
constexpr double shutdown_notice_seconds = 2;
constexpr std::chrono::milliseconds check_interval(10);

Failure paused_meanwhile() { return system_failure("reach a paused machine", EAGAIN); }

}  // namespace

Result<std::shared_ptr<FullVm>> FullVm::open(const MachineSite& site, const std::string& name,
                                             MachineRecord record, RootLayers layers) {
  VmmCell cell(site, *site.pc_vmm, name);
  DSEC_ASSIGN(auto attendant, Attendant::open(cell, *site.pc_vmm));
  return std::make_shared<FullVm>(std::move(cell), site, std::move(record), std::move(layers),
                                  std::move(attendant));
}

FullVm::FullVm(VmmCell cell, const MachineSite& site, MachineRecord record, RootLayers layers,
               std::unique_ptr<Attendant> attendant)
    : Machine(std::move(cell), site, std::move(record), std::move(layers), std::move(attendant)),
      attendant_(dynamic_cast<Attendant&>(link())) {}

std::vector<const char*> FullVm::own_files() const {
  return {disk_file, guest_files_file, seed_file, settings_file, console_file};
}

Result<> FullVm::start_vmm(const DiskChain& chain, Fd memory) {
  const Shape shape = record().shape;
  const std::string& dir = cell().dir();
  PcHardware hardware = {.shape = shape, .chain = chain, .memory = std::move(memory)};
  DSEC_ASSIGN(hardware.disk, open_at(AT_FDCWD, dir + disk_file, O_RDWR));
  DSEC_ASSIGN(hardware.guest_files, open_at(AT_FDCWD, dir + guest_files_file, O_RDONLY));
  if (shape.pc && shape.pc->cloud_init) {
    DSEC_ASSIGN(hardware.seed, open_at(AT_FDCWD, dir + seed_file, O_RDONLY));
  }
  mkfifo((dir + console_fifo).c_str(), 0600);
  // For writing too, so that it never reads an end.
  DSEC_ASSIGN(hardware.console_input, open_at(AT_FDCWD, dir + console_fifo, O_RDWR));
  DSEC_ASSIGN(hardware.link_listener, cell().listen(link_socket));
  DSEC_ASSIGN(hardware.control_listener, cell().listen(control_socket));
  DSEC_ASSIGN(hardware.watch_listener, cell().listen(watch_socket));
  DSEC_ASSIGN(hardware.screen_listener, cell().listen(screen_socket));
  DSEC_ASSIGN(hardware.input_listener, cell().listen(input_socket));
  DSEC_ASSIGN(const VmmLaunch launch, site().pc_vmm->launch_for_pc(hardware));
  return cell().start(shape, launch, limits(0));
}

Result<> FullVm::start_vmm_on(Fd memory) {
  DSEC_ASSIGN(const DiskChain chain, DiskChain::open(layers()));
  return start_vmm(chain, std::move(memory));
}

Result<> FullVm::boot(const MayGoOn& may_wait) {
  const std::unique_lock turn = take_turn();
  const Shape shape = record().shape;
  if (access((shape.bundle + "/root/firmware/OVMF.fd").c_str(), F_OK) != 0)
    return platform_fault(
        "the bundle has nothing for full VMs; run dsec-vm-bundle or scripts/vm-bundle again");
  DSEC_ASSIGN(const DiskChain chain, DiskChain::open(layers()));
  const FullVmSpec pc = shape.pc.value_or(FullVmSpec());
  const uint64_t size = pc.disk_size_mb ? *pc.disk_size_mb * MiB : chain.disk_size;
  if (size < chain.disk_size) {
    return invalid_request(
        concat("disk_size_mb must be at least the image's ", (chain.disk_size + MiB - 1) / MiB));
  }
  const std::string& dir = cell().dir();
  DSEC_TRY(write_file(AT_FDCWD, dir + disk_file, layers::qcow2::tables_for(size, {}), 0600));
  DSEC_TRY(write_file(AT_FDCWD, dir + guest_files_file, guest_files_tar(), 0600));
  DSEC_TRY(write_file(AT_FDCWD, dir + settings_file, "", 0600));
  DSEC_ASSIGN(const std::string seed,
              pc.cloud_init ? cloud_init_seed(*pc.cloud_init) : std::string());
  DSEC_TRY(write_file(AT_FDCWD, dir + seed_file, seed, 0600));
  DSEC_TRY(start_vmm(chain, Fd()));
  const auto control = cell().control(for_at_most(start_seconds, unless_abandoned(may_wait)));
  const Result<> started = control ? (*control)->run() : Failure(control.error());
  // Nothing of the sandbox's has run yet.
  if (!started) return caused_by(Cause::platform, cell().explain(started.error()));
  link().attach(Fd(), false);
  return {};
}

Result<> FullVm::wake(int64_t /*seconds*/, const MayGoOn& /*may_wait*/) {
  attendant_.note_lost_time();
  return {};
}

bool FullVm::has_just_turned_off(const Error& error) {
  if (!is_off() && means_vmm_has_gone(error) && cell().was_shut_down())
    attendant_.note_vmm_has_ended();
  return is_off();
}

Result<> FullVm::sync_guest(const MayGoOn& may_wait) {
  const Clock::time_point began = Clock::now();
  const MayGoOn limit = for_at_most(sync_seconds, unless_abandoned(may_wait));
  const MayGoOn in_time = [&]() -> Result<> {
    Result<> waits = limit();
    if (!failed_with(waits, ETIMEDOUT) || !attendant_.was_held_since(began)) return waits;
    return caused_by(Cause::platform,
                     with_context(waits.error(), "the node's disk or the store held it still"));
  };
  Result<Fd> socket = link().connect(wire::Service::init);
  for (; failed_with(socket, EAGAIN); socket = link().connect(wire::Service::init)) {
    DSEC_TRY(in_time());
    std::this_thread::sleep_for(check_interval);
  }
  if (!socket) return {};
  const Result<std::string> synced =
      InitCall(std::move(*socket), in_time).ask(wire::FrameType::sync);
  // A system that goes down meanwhile writes its cache out by itself.
  if (synced || means_vmm_has_gone(synced.error())) return {};
  return with_context(synced.error(), "the system did not write out its cache");
}

Result<bool> FullVm::snapshot(Backend& /*cells*/, const SnapshotJob& job, layers::erofs::Tree& tree,
                              layers::erofs::DataSink& data) {
  const std::unique_lock copy = hold_copy();
  DSEC_ASSIGN(const DiskChain chain, DiskChain::open(job.layers));
  DSEC_TRY(chain.check_has_room());
  auto store = [&](const char* name) -> Result<> {
    DSEC_ASSIGN(const layers::Extent changes, layers::open_extent(cell().dir() + name));
    return layers::read_disk_changes(changes, chain.parts.size(), tree, data,
                                     [&](uint64_t /*bytes_done*/) { return job.may_go_on(); });
  };
  const std::unique_lock turn = take_turn();
  bool has_begun = false;
  if (!job.is_halted && !is_off()) {
    const Result<> stored = while_frozen(job, [&]() -> Result<> {
      DSEC_TRY(sync_guest(job.may_go_on));
      return while_still(job.may_go_on, [&](VmmControl& /*control*/) {
        has_begun = true;
        return store(disk_file);
      });
    });
    if (!stored && (has_begun || !has_just_turned_off(stored.error())))
      return Failure(stored.error());
  }
  if (!has_begun) DSEC_TRY(store(job.is_halted ? kept_disk_file : disk_file));
  return true;
}

Result<> FullVm::put_changes_by() {
  const std::unique_lock turn = take_turn();
  const std::string kept = cell().dir() + kept_disk_file;
  DSEC_TRY(finish_adoption());
  if (is_paused()) DSEC_TRY(restore());
  if (!is_off() && cell().is_alive()) {
    const Result<> synced = sync_guest({});
    link().end();
    // This writes out the VMM's own cache of the file's tables.
    const auto control = cell().control(for_at_most(start_seconds, unless_abandoned({})));
    const Result<> stopped = control ? (*control)->stop() : Failure(control.error());
    if (!stopped && !has_just_turned_off(stopped.error())) return stopped;
    // A disk as after a power cut will do only for a system that is to blame for that.
    if (!synced && synced.error().cause == Cause::platform) return synced;
  }
  // A server that was killed may have come this far.
  if (access(kept.c_str(), F_OK) == 0) return {};
  DSEC_TRY(DSEC_SYS("keep the disk", rename((cell().dir() + disk_file).c_str(), kept.c_str())));
  return {};
}

wire::MachineGauge FullVm::gauge() {
  struct stat disk = {};
  stat((cell().dir() + disk_file).c_str(), &disk);
  return {.disk_bytes = disk.st_size, .disk_is_full = link().trouble() == EDQUOT};
}

std::optional<Demise> FullVm::demise() const {
  const int trouble = link().trouble();
  if (trouble == ECANCELED || trouble == ECONNRESET) return std::nullopt;
  if (trouble == 0 && !is_off() && !cell().is_alive()) return std::nullopt;
  Demise demise = {.console_log = cell().console()};
  if (trouble == EDQUOT)
    demise.console_log += "\ndsec: the machine wrote more than disk_limit_mb\n";
  return demise;
}

Result<> FullVm::with_control(const char* socket, const std::function<Result<>(PcControl&)>& work) {
  if (is_paused()) return paused_meanwhile();
  auto attempt = [&]() -> Result<> {
    DSEC_ASSIGN(Fd connected, cell().connect(socket));
    DSEC_ASSIGN(const auto control,
                site().pc_vmm->pc_control(std::move(connected), unless_abandoned({})));
    return work(*control);
  };
  const Result<> done = is_off() ? machine_is_off() : attempt();
  if (done || !means_vmm_has_gone(done.error())) return done;
  // The attendant is about to learn why the VMM has gone.
  for (const Deadline give_up = after_seconds(shutdown_notice_seconds);
       !is_off() && !is_paused() && !has_ended() && Clock::now() < give_up;)
    std::this_thread::sleep_for(check_interval);
  if (is_off()) return machine_is_off();
  return is_paused() ? paused_meanwhile() : done;
}

Result<std::string> FullVm::screenshot() {
  std::string picture;
  DSEC_TRY(with_control(screen_socket, [&](PcControl& control) -> Result<> {
    DSEC_ASSIGN(picture, control.screenshot());
    return {};
  }));
  return picture;
}

Result<> FullVm::input(const InputRequest& request) {
  // Before the wait for its turn, which a paused machine's input may have.
  if (is_paused()) return paused_meanwhile();
  const std::lock_guard in_order(input_turn_);
  const MayGoOn is_wanted = unless_abandoned({});
  bool has_begun = false;
  const WithControl across_pauses =
      [&](const std::function<Result<>(PcControl&)>& work) -> Result<> {
    for (;; std::this_thread::sleep_for(check_interval)) {
      DSEC_TRY(is_wanted());
      const Result<> done = with_control(input_socket, work);
      if (!failed_with(done, EAGAIN) || !has_begun) {
        has_begun = has_begun || done.has_value();
        return done;
      }
    }
  };
  const Result<> played = play_input(request, across_pauses, cell().dir() + console_fifo);
  // The input may be what turned it off.
  return has_begun && is_off() ? Result<>() : played;
}

Result<ConsoleOutput> FullVm::read_console(int64_t after) {
  const bool was_off = is_off();
  DSEC_ASSIGN(ConsoleOutput output, cell().read_console(after, most_console_bytes));
  if (was_off && output.data.data.empty()) return machine_is_off();
  return output;
}

Result<Fd> FullVm::connect_viewer() {
  DSEC_ASSIGN(auto ends, make_socket_pair(SOCK_STREAM | SOCK_NONBLOCK));
  const Fd far_end = std::move(ends.second);
  DSEC_TRY(
      with_control(screen_socket, [&](PcControl& control) { return control.add_viewer(far_end); }));
  return std::move(ends.first);
}

}  // namespace dsec::backends
