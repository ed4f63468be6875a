// How a machine is held still, saved, and started from what was saved.

#include <algorithm>

#include "backends/vm/machine.h"
#include "backends/vm/patient_read.h"
#include "base/defer.h"
#include "base/file.h"
#include "base/random.h"

namespace dsec::backends {
namespace {

constexpr int64_t hush_seconds = 30;
constexpr int64_t save_seconds = 3600;

Result<> move_file(const std::string& from, const std::string& to) {
  DSEC_TRY(DSEC_SYS("rename", rename(from.c_str(), to.c_str())));
  return {};
}

}  // namespace

Result<> Machine::while_frozen(const SnapshotJob& job, const Work& work) {
  DSEC_TRY(finish_adoption());
  if (is_paused_) {
    DSEC_TRY(restore());
    const Result<> done = with_blame(work());
    // The node takes it for paused, and `resume` wakes it whether or not this succeeds.
    best_effort(suspend({}));
    return done;
  }
  if (job.before_pause) DSEC_TRY(job.before_pause());
  const Defer thaw([&] {
    if (!wake_in_its_own_time()) give_up_on();
    if (job.after_pause) job.after_pause();
  });
  DSEC_TRY(with_blame(freeze(job.may_go_on)));
  return with_blame(work());
}

Result<> Machine::while_stopped(const std::function<Result<>(VmmControl&)>& work) {
  // Not the caller's to cancel: a command that is left half way could stop the machine later.
  DSEC_ASSIGN(const auto control, cell_.control(for_at_most(save_seconds, unless_abandoned({}))));
  Result<> done = control->stop();
  if (done) done = work(*control);
  if (is_paused_) return done;
  const Result<> runs = control->run();
  if (!runs && !has_just_turned_off(runs.error())) give_up_on();
  return done ? runs : done;
}

Result<> Machine::while_still(const MayGoOn& may_go_on,
                              const std::function<Result<>(VmmControl&)>& work) {
  const Defer speak([&] { link_->carry_on(); });
  DSEC_TRY(link_->hush(for_at_most(hush_seconds, unless_abandoned(may_go_on))));
  return while_stopped(work);
}

Result<Origin> Machine::save(const SnapshotJob& job) {
  const std::lock_guard turn(turn_);
  if (is_off()) return nullptr;
  auto saved =
      std::make_shared<SavedMachine>(concat(site_.dir, "/saved-", random_hex(16)), record().shape);
  DSEC_TRY(make_dir(AT_FDCWD, saved->dir(), 0700));
  const MayGoOn is_wanted = unless_abandoned(job.may_go_on);
  auto copy_disks = [&]() -> Result<> {
    for (const char* name : own_files())
      DSEC_TRY(copy_sparsely(cell_.dir() + name, saved->dir() + name, is_wanted));
    return {};
  };
  if (is_paused_) {
    for (const char* name : {memory_file, devices_file})
      DSEC_TRY(
          DSEC_SYS("link", ::link((paused_dir_ + name).c_str(), (saved->dir() + name).c_str())));
    DSEC_TRY(copy_disks());
    return saved;
  }
  const Result<> done = while_frozen(job, [&] {
    return while_still(job.may_go_on, [&](VmmControl& control) -> Result<> {
      DSEC_TRY(cell_.save(control, saved->shape(), saved->dir(), is_wanted));
      return copy_disks();
    });
  });
  if (!done && has_just_turned_off(done.error())) return nullptr;
  DSEC_TRY(done);
  return saved;
}

Result<> Machine::pause(const MayGoOn& may_go_on) {
  const std::lock_guard turn(turn_);
  DSEC_TRY(finish_adoption());
  if (is_paused_ || is_off()) return {};
  gauge();
  // It stands still in any case, so a machine gains nothing by not answering.
  best_effort(freeze(may_go_on));
  const Result<> suspended = suspend(may_go_on);
  if (!suspended && has_just_turned_off(suspended.error())) return {};
  if (!suspended && !wake_in_its_own_time()) give_up_on();
  return suspended;
}

Result<> Machine::suspend(const MayGoOn& may_go_on) {
  const MayGoOn is_wanted = unless_abandoned(may_go_on);
  const std::string draft = paused_dir_ + ".new";
  const Defer tidy([&] { best_effort(remove_folder(draft)); });
  DSEC_TRY(remove_folder(draft));
  DSEC_TRY(make_dir(AT_FDCWD, draft, 0700));
  if (const auto memory = site_.jail.cgroups.memory_of(cell_.name()))
    bytes_before_pause_ = static_cast<int64_t>(memory->used_bytes().value_or(0));

  best_effort(link_->hush(for_at_most(hush_seconds, is_wanted)));
  const Result<> saved = while_stopped([&](VmmControl& control) -> Result<> {
    DSEC_TRY(cell_.save(control, record().shape, draft, is_wanted));
    DSEC_TRY(move_file(draft, paused_dir_));
    is_paused_ = true;
    return {};
  });
  if (!saved) {
    link_->carry_on();
    return saved;
  }
  link_->detach();
  const double used = cell_.cpu_seconds();
  // `restore` ends it again.
  best_effort(cell_.end());
  unlink((cell_.dir() + memory_file).c_str());
  best_effort(change_record([&](MachineRecord& record) { record.earlier_cpu_seconds += used; }));
  return {};
}

// Leaves no VMM if it fails, unless the machine is abandoned.
Result<> Machine::load(const std::string& saved, const MayGoOn& may_wait,
                       const Work& before_running) {
  const std::string memory = cell_.dir() + memory_file;
  unlink(memory.c_str());
  DSEC_TRY(DSEC_SYS("link", ::link((saved + memory_file).c_str(), memory.c_str())));
  DSEC_ASSIGN(const Fd devices, open_at(AT_FDCWD, saved + devices_file, O_RDONLY));

  auto start = [&]() -> Result<> {
    DSEC_ASSIGN(Fd memory_to_map, open_at(AT_FDCWD, memory, O_RDONLY));
    DSEC_TRY(start_vmm_on(std::move(memory_to_map)));
    // First, so that the guest never finds its port closed.
    DSEC_ASSIGN(Fd socket, cell_.connect(link_socket));
    DSEC_ASSIGN(const auto control,
                cell_.control(for_at_most(freeze_seconds, unless_abandoned(may_wait))));
    DSEC_TRY(control->load_devices(devices));
    DSEC_TRY(before_running());
    DSEC_TRY(control->run());
    link_->attach(std::move(socket), saved == paused_dir_);
    return {};
  };
  Result<> started = start();
  if (started) return {};
  // The VMM may be all that is left of it, for the next server to take over.
  if (is_abandoned_ && !is_paused_) return started;
  const Failure failure = cell_.explain(started.error());
  best_effort(cell_.end());
  return caused_by(Cause::platform, failure);
}

Result<> Machine::start_from(const SavedMachine& saved, const MayGoOn& may_wait) {
  const std::lock_guard turn(turn_);
  for (const char* name : own_files())
    DSEC_TRY(copy_sparsely(saved.dir() + name, cell_.dir() + name, may_wait));
  DSEC_TRY(load(saved.dir(), may_wait, [] { return Result<>(); }));
  const Result<> woken = wake(start_seconds, may_wait);
  return woken ? woken : cell_.explain(woken.error());
}

Result<> Machine::restore() {
  DSEC_TRY(cell_.end());
  const std::string spent = paused_dir_ + ".new";
  DSEC_TRY(remove_folder(spent));
  // Once it runs, its disks no longer go with what was saved.
  const Result<> loaded = load(paused_dir_, {}, [&]() -> Result<> {
    DSEC_TRY(move_file(paused_dir_, spent));
    is_paused_ = false;
    return {};
  });
  if (!loaded && !is_paused_) give_up_on();
  best_effort(remove_folder(spent));
  return loaded;
}

Result<> Machine::resume() {
  const std::lock_guard turn(turn_);
  DSEC_TRY(finish_adoption());
  if (is_paused_) DSEC_TRY(restore());
  return wake_in_its_own_time();
}

Result<int64_t> Machine::write_out() {
  const Result<Fd> memory = open_at(AT_FDCWD, paused_dir_ + memory_file, O_RDONLY);
  if (memory) {
    DSEC_TRY(DSEC_SYS("write out its memory", fdatasync(memory->get())));
    if (is_paused_) posix_fadvise(memory->get(), 0, 0, POSIX_FADV_DONTNEED);
  }
  return bytes_before_pause_;
}

void Machine::read_in() const {
  const Result<Fd> memory = open_at(AT_FDCWD, cell_.dir() + memory_file, O_RDONLY);
  if (!memory) return;
  constexpr int64_t most_at_once = 2 * MiB;  // the kernel reads no more for one call
  for (const wire::Extent& extent : extents_of(*memory, 1).value_or(std::vector<wire::Extent>())) {
    for (int64_t done = 0; done < extent.size && !is_paused_; done += most_at_once)
      readahead(memory->get(), extent.start + done, std::min(extent.size - done, most_at_once));
  }
}

}  // namespace dsec::backends
