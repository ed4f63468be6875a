#include "backends/vm/full/guest_session.h"

#include "backends/vm/full/guest_files.h"
#include "backends/vm/init_call.h"
#include "backends/vm/patient_read.h"
#include "base/file.h"

namespace dsec::backends {
namespace {

constexpr int64_t briefing_seconds = 100;  // less than the node waits for an answer

Failure no_guest(bool had_one) {
  if (had_one) {
    return caused_by(Cause::sandbox, invalid_request("dsec-guest no longer runs in the machine, "
                                                     "which may be restarting"));
  }
  return invalid_request(concat(
      "commands, files and ports need dsec-guest, which does not run in this machine. To add "
      "it to a Linux system, run there as root: tar -xf /dev/disk/by-id/virtio-",
      guest_files_serial,
      " -C / && systemctl start dsec-guest. If it is there and the machine is still booting, "
      "make the machine with a ready_command, which waits for it"));
}

}  // namespace

void GuestSession::change(const std::function<void()>& step) {
  {
    const std::lock_guard lock(mutex_);
    step();
  }
  on_change_();
}

Result<wire::GuestConfig> GuestSession::read_settings() const {
  DSEC_ASSIGN(const std::string bytes, read_file(AT_FDCWD, settings_path_));
  return wire::decode<wire::GuestConfig>(bytes);
}

Result<> GuestSession::note_setting(const wire::Frame& request) {
  std::string settings = request.payload;
  if (request.type == wire::FrameType::set_network_env) {
    DSEC_ASSIGN(wire::GuestConfig config, read_settings());
    DSEC_ASSIGN(config.network_env, wire::decode<StringMap>(request.payload));
    settings = wire::encode(config);
  }
  // Whole or not at all, but like the rest of the machine not synced.
  const std::string draft = settings_path_ + ".new";
  DSEC_TRY(write_file(AT_FDCWD, draft, settings, 0600));
  DSEC_TRY(DSEC_SYS("rename", rename(draft.c_str(), settings_path_.c_str())));
  change([&] {
    ++version_;
    if (request.type == wire::FrameType::configure) briefed_version_ = 0;
  });
  return {};
}

Result<bool> GuestSession::pass_on(Fd& socket) {
  const std::lock_guard lock(mutex_);
  if (refusal_) return Failure(*refusal_);
  if (!link_ || link_->trouble() != 0 || briefed_version_ != version_) return false;
  link_->take(wire::Service::guest, std::move(socket));
  return true;
}

Result<> GuestSession::begin(Fd socket) {
  DSEC_ASSIGN(std::shared_ptr<MachineLink> opened, MachineLink::open());
  opened->attach(std::move(socket), true);
  change([&] {
    link_.swap(opened);
    refusal_.reset();
    briefed_version_ = 0;
  });
  return {};
}

void GuestSession::drop(std::optional<Error> refusal) {
  std::shared_ptr<MachineLink> old;
  change([&] {
    old.swap(link_);
    refusal_ = std::move(refusal);
  });
  if (old) old->end();
}

void GuestSession::note_absence() { drop(no_guest(has_had_guest_).error()); }

void GuestSession::note_lost_time() {
  change([&] { ++version_; });
}

bool GuestSession::needs_briefing() const {
  const std::lock_guard lock(mutex_);
  return link_ && briefed_version_ != version_;
}

Result<> GuestSession::tell(MachineLink& link, bool is_new, const MayGoOn& may_wait) const {
  DSEC_ASSIGN(const wire::GuestConfig settings, read_settings());
  const MayGoOn in_time = for_at_most(briefing_seconds, may_wait);
  DSEC_ASSIGN(Fd to_init, link.connect(wire::Service::init));
  DSEC_TRY(InitCall(std::move(to_init), in_time).wake([] { return Result<>(); }));
  DSEC_ASSIGN(Fd to_guest, link.connect(wire::Service::guest));
  InitCall call(std::move(to_guest), in_time);
  DSEC_TRY(is_new ? call.ask(wire::FrameType::configure, wire::encode(settings))
                  : call.ask(wire::FrameType::set_network_env, wire::encode(settings.network_env)));
  return {};
}

Result<> GuestSession::brief(const MayGoOn& may_wait) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<MachineLink> link = link_;
  const int64_t version = version_;
  const bool is_new = briefed_version_ == 0;
  lock.unlock();
  const Result<> told = tell(*link, is_new, may_wait);
  // One that was cut off has refused nothing.
  if (!told && (link->trouble() != 0 || !may_wait())) return told;
  change([&] {
    refusal_.reset();
    if (!told) {
      refusal_ = with_context(told.error(), "dsec-guest cannot begin").error();
      refusal_->system_errno = 0;
    } else if (version == version_) {
      briefed_version_ = version;
      has_had_guest_ = true;
    }
  });
  return told;
}

std::shared_ptr<MachineLink> GuestSession::link() const {
  const std::lock_guard lock(mutex_);
  return link_;
}

std::shared_ptr<MachineLink> GuestSession::link_to_known_guest() const {
  const std::lock_guard lock(mutex_);
  return briefed_version_ != 0 && !refusal_ ? link_ : nullptr;
}

}  // namespace dsec::backends
