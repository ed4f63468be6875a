#include "backends/vm/full/guest_session.h"

#include "backends/vm/full/guest_files.h"
#include "backends/vm/init_call.h"
#include "base/file.h"
#include "base/spare_room.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::backends {
namespace {

constexpr double ask_every_seconds = 5;
constexpr int most_cut_briefings = 8;

Failure no_guest(bool had_one) {
  if (had_one) {
    return caused_by(Cause::sandbox, invalid_request("dsec-guest no longer runs in the machine, "
                                                     "which may be restarting"));
  }
  return invalid_request(concat(
      "commands, files and ports need dsec-guest, which does not run in this machine. To add it to "
      "Linux 5.14 or later, give a cloud image cloud_init, or run there as root: ",
      command_that_adds_the_guest(),
      ". If it is there and the machine is still booting, make the machine with a ready_command, "
      "which waits for it"));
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
  // The node would take a failure here for the machine's own.
  const std::string state_dir = settings_path_.substr(0, settings_path_.rfind('/')) + "/../..";
  DSEC_TRY(with_spare_room(state_dir, settings.size(),
                           [&] { return write_file(AT_FDCWD, draft, settings, 0600); }));
  DSEC_TRY(DSEC_SYS("rename", rename(draft.c_str(), settings_path_.c_str())));
  change([&] {
    ++version_;
    if (request.type == wire::FrameType::configure) briefed_version_ = 0;
  });
  return {};
}

Result<bool> GuestSession::pass_on(Fd& socket) {
  const std::lock_guard lock(mutex_);
  if (absence_) return Failure(*absence_);
  if (failure_) return Failure(*failure_);
  if (!is_ready()) return false;
  called_at_ = Clock::now();
  link_->take(wire::Service::guest, std::move(socket));
  return true;
}

wire::Activity GuestSession::activity() const {
  const std::lock_guard lock(mutex_);
  // With no guest the node goes by its own record of calls.
  if (absence_ || failure_) return {.idle_seconds = std::numeric_limits<double>::max()};
  const bool may_be_busy = !is_ready() || std::max(called_at_, active_at_) >= asked_at_;
  return {.idle_seconds = may_be_busy ? 0 : seconds_since(active_at_)};
}

Result<> GuestSession::begin(Fd socket) {
  DSEC_ASSIGN(std::shared_ptr<MachineLink> opened, MachineLink::open());
  opened->attach(std::move(socket), true);
  change([&] {
    link_.swap(opened);
    absence_.reset();
    briefed_version_ = 0;
  });
  return {};
}

void GuestSession::drop(std::optional<Error> refusal) {
  std::shared_ptr<MachineLink> old;
  change([&] {
    old.swap(link_);
    absence_ = std::move(refusal);
    if (!absence_) return;
    failure_.reset();
    cut_briefings_ = 0;
  });
  if (old) old->end();
}

void GuestSession::note_absence() { drop(no_guest(has_had_guest_).error()); }

void GuestSession::note_lost_time() {
  change([&] { ++version_; });
}

Result<> GuestSession::brief(MachineLink& link, bool is_new, const MayGoOn& may_wait) const {
  DSEC_ASSIGN(const wire::GuestConfig settings, read_settings());
  DSEC_ASSIGN(Fd to_init, link.connect(wire::Service::init));
  DSEC_TRY(InitCall(std::move(to_init), may_wait).wake([] { return Result<>(); }));
  DSEC_ASSIGN(Fd to_guest, link.connect(wire::Service::guest));
  InitCall call(std::move(to_guest), may_wait);
  DSEC_TRY(is_new ? call.ask(wire::FrameType::configure, wire::encode(settings))
                  : call.ask(wire::FrameType::set_network_env, wire::encode(settings.network_env)));
  return {};
}

Result<> GuestSession::ask_activity(MachineLink& link, const MayGoOn& may_wait) {
  const Clock::time_point asked_at = Clock::now();
  DSEC_ASSIGN(Fd socket, link.connect(wire::Service::guest));
  DSEC_ASSIGN(const std::string reply,
              InitCall(std::move(socket), may_wait).ask(wire::FrameType::activity));
  const double idle = wire::decode<wire::Activity>(reply).value_or(wire::Activity()).idle_seconds;
  const std::lock_guard lock(mutex_);
  asked_at_ = asked_at;
  active_at_ = after_seconds(idle > 0 ? -std::min(idle, 1e8) : 0);
  return {};
}

void GuestSession::note_failure(const Error& error, MachineLink& link) {
  const bool was_cut_off = link.trouble() != 0;
  // So that calls under way end too.
  if (error.system_errno == ETIMEDOUT) link.end();
  change([&] {
    if (was_cut_off && ++cut_briefings_ < most_cut_briefings) return;
    failure_ = with_context(error, "dsec-guest does not work").error();
    if (failure_->system_errno != 0) failure_->cause = Cause::sandbox;
    failure_->system_errno = 0;
  });
}

Result<> GuestSession::keep_in_touch(const MayGoOn& may_wait) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<MachineLink> link = link_;
  const int64_t version = version_;
  const int64_t known = briefed_version_;
  if (!link || (known == version && !failure_ && seconds_since(asked_at_) < ask_every_seconds))
    return {};
  lock.unlock();
  const Result<> done =
      known == version ? ask_activity(*link, may_wait) : brief(*link, known == 0, may_wait);
  if (!done) {
    if (failed_with(done, ETIMEDOUT) || may_wait()) note_failure(done.error(), *link);
    return done;
  }
  change([&] {
    failure_.reset();
    cut_briefings_ = 0;
    has_had_guest_ = true;
    if (version == version_) briefed_version_ = version;
  });
  return {};
}

std::shared_ptr<MachineLink> GuestSession::link() const {
  const std::lock_guard lock(mutex_);
  return link_;
}

std::optional<std::shared_ptr<MachineLink>> GuestSession::link_for_calls() const {
  const std::lock_guard lock(mutex_);
  if (absence_ || failure_) return nullptr;
  return is_ready() ? std::optional(link_) : std::nullopt;
}

}  // namespace dsec::backends
