#include "backends/vm/full/attendant.h"

#include <sys/eventfd.h>

#include "base/log.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::backends {
namespace {

// How soon a broken link to a guest is noticed, and the rest after anything that failed.
constexpr int check_guest_ms = 500;
constexpr double rest_seconds = 0.25;

// A machine can cause events at any rate.
constexpr std::chrono::milliseconds rest_after_news(10);

// For a guest to answer, since the machine was last held by its disk. Less than the node waits.
constexpr double guest_answer_seconds = 100;
constexpr double quiet_hold_seconds = 600;

Result<Fd> make_wake() { return DSEC_SYS_FD("eventfd", eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)); }

void rest() { std::this_thread::sleep_until(after_seconds(rest_seconds)); }

}  // namespace

Failure machine_is_off() {
  return caused_by(Cause::sandbox, invalid_request("the machine has turned itself off; pack_diff "
                                                   "and fork still give its disk"));
}

Result<std::unique_ptr<Attendant>> Attendant::open(VmmCell cell, const PcVmm& vmm) {
  DSEC_ASSIGN(Fd wake, make_wake());
  DSEC_ASSIGN(Fd wake_for_reception, make_wake());
  return std::make_unique<Attendant>(std::move(cell), vmm, std::move(wake),
                                     std::move(wake_for_reception));
}

Attendant::Attendant(VmmCell cell, const PcVmm& vmm, Fd wake, Fd wake_for_reception)
    : cell_(std::move(cell)),
      vmm_(vmm),
      wake_(std::move(wake)),
      guest_(cell_.dir(),
             [this] {
               reception_.nudge();
               eventfd_write(wake_.get(), 1);
             }),
      reception_(guest_, std::move(wake_for_reception)) {}

Attendant::~Attendant() { stop_tending(); }

Result<Fd> Attendant::connect(wire::Service service) {
  if (service == wire::Service::guest) return reception_.connect();
  const auto link = guest_.link_for_calls();
  if (link && *link) return (*link)->connect(service);
  return system_failure("reach the guest", link || trouble_ != 0 ? ENOENT : EAGAIN);
}

void Attendant::attach(Fd socket, bool may_be_torn) {
  stop_tending();
  if (const auto link = guest_.link(); link && std::exchange(is_hushed_, false)) {
    link->attach(std::move(socket), may_be_torn);
  } else {
    socket.reset();
    guest_.drop(std::nullopt);
  }
  start_tending();
}

Result<> Attendant::hush(const MayGoOn& may_wait) {
  stop_tending();
  const auto link = guest_.link();
  is_hushed_ = link && link->hush(may_wait);
  if (!is_hushed_ && !is_off_) guest_.drop(std::nullopt);
  return {};
}

void Attendant::carry_on() {
  if (const auto link = guest_.link(); link && std::exchange(is_hushed_, false)) link->carry_on();
  start_tending();
}

void Attendant::detach() {
  stop_tending();
  if (const auto link = guest_.link()) link->detach();
}

void Attendant::end_with(int trouble) {
  int none = 0;
  trouble_.compare_exchange_strong(none, trouble);
  reception_.close();
  guest_.drop(std::nullopt);
}

void Attendant::note_vmm_has_ended() {
  if (!cell_.was_shut_down()) return end_with(cell_.has_crashed() ? EPROTO : ECONNRESET);
  is_off_ = true;
  guest_.drop(machine_is_off().error());
}

void Attendant::start_tending() {
  stop_tending();
  if (is_off_) return;
  should_stop_ = false;
  tender_ = std::thread([this] {
    const MayGoOn is_wanted = [this] {
      return should_stop_ || trouble_ != 0 ? platform_fault("it is left alone") : Result<>();
    };
    for (;; rest()) {
      const Result<> failed = tend(is_wanted);
      if (!is_wanted()) return;
      if (!cell_.is_alive()) return note_vmm_has_ended();
      if (failed.error().system_errno == 0)
        log_warning("cannot follow a full VM: " + failed.error().message);
    }
  });
}

void Attendant::stop_tending() {
  if (!tender_.joinable()) return;
  should_stop_ = true;
  eventfd_write(wake_.get(), 1);
  tender_.join();
}

Result<bool> Attendant::look_after(PcControl& control) {
  DSEC_ASSIGN(const PcState state, control.state());
  if (state.has_crashed) end_with(EPROTO);
  if (!state.has_disk_error) return state.guest_port_is_open;
  if (state.disk_has_met_limit) {
    end_with(EDQUOT);
  } else {
    // The store, or the host's disk, is at fault, and the guest need never know.
    const Clock::time_point last = held_at_.exchange(Clock::now());
    if (last == Clock::time_point() || seconds_since(last) > quiet_hold_seconds)
      log_warning(concat("the full VM ", cell_.name(), " waits, since its disk has failed"));
    rest();
    DSEC_TRY(control.run());
  }
  return state.guest_port_is_open;
}

Result<> Attendant::follow_guest(bool has_port_open) {
  const auto link = guest_.link();
  if (link && link->trouble() == 0) return {};
  // A guest that keeps breaking its link must not keep the host busy.
  if (link) {
    guest_.drop(std::nullopt);
    rest();
  }
  if (!has_port_open) return {};
  DSEC_ASSIGN(Fd socket, cell_.connect(link_socket));
  return guest_.begin(std::move(socket));
}

// Returns only on failure.
Result<> Attendant::tend(const MayGoOn& is_wanted) {
  DSEC_ASSIGN(Fd socket, cell_.connect(watch_socket));
  DSEC_ASSIGN(const auto control, vmm_.pc_control(std::move(socket), is_wanted));
  DSEC_ASSIGN(bool has_port_open, look_after(*control));
  auto hear_news = [&](int wake, int milliseconds) -> Result<> {
    DSEC_TRY(is_wanted());
    DSEC_ASSIGN(const bool has_news, control->await_news(wake, milliseconds));
    if (has_news) {
      std::this_thread::sleep_for(rest_after_news);
      DSEC_ASSIGN(has_port_open, look_after(*control));
    }
    return {};
  };
  Clock::time_point asked_at;
  const MayGoOn while_guest_lasts = [&]() -> Result<> {
    DSEC_TRY(hear_news(-1, 0));
    if (seconds_since(std::max(asked_at, held_at_.load())) > guest_answer_seconds)
      return system_failure("wait for an answer", ETIMEDOUT);
    return has_port_open ? Result<>() : platform_fault("the guest has gone");
  };

  for (bool is_known_absent = false;;) {
    if (eventfd_t count = 0; eventfd_read(wake_.get(), &count) == 0) DSEC_TRY(is_wanted());
    if (!has_port_open && !is_known_absent) guest_.note_absence();
    is_known_absent = !has_port_open;
    DSEC_TRY(follow_guest(has_port_open));
    asked_at = Clock::now();
    if (!guest_.keep_in_touch(while_guest_lasts) && is_wanted()) rest();
    DSEC_TRY(hear_news(wake_.get(), is_known_absent ? -1 : check_guest_ms));
  }
}

}  // namespace dsec::backends
