#pragma once

#include "backends/vm/full/reception.h"
#include "backends/vm/machine_link.h"

namespace dsec::backends {

// In a full VM's folder: the wire::GuestConfig that each guest is given as it starts.
inline constexpr const char* settings_file = "/settings";

// The guest of a full VM, which comes and goes. Calls reach it only while it knows the time and the
// settings. The one thread that tends the machine calls `begin`, `note_absence` and
// `keep_in_touch`.
class GuestSession final : public Reception::Host {
 public:
  // `on_change` comes whenever a call that waits, or the tending thread, may have more to do.
  GuestSession(const std::string& dir, std::function<void()> on_change)
      : settings_path_(dir + settings_file), on_change_(std::move(on_change)) {}

  Result<> note_setting(const wire::Frame& request) override;
  Result<bool> pass_on(Fd& socket) override;
  wire::Activity activity() const override;

  // Calls wait until it has been briefed, unless the last few guests failed at that.
  Result<> begin(Fd socket);
  // Closes the guest's connections. Calls then get `refusal`, or without one wait for `begin`.
  void drop(std::optional<Error> refusal);
  // The same, with the refusal that says how to get a guest.
  void note_absence();
  // The machine has stood still, so its clock is wrong.
  void note_lost_time();

  // Blocking. Briefs the guest if it needs that, and now and then asks what it is doing. If that
  // fails, calls get the error until it succeeds. A failure of `may_wait` counts only if it is
  // ETIMEDOUT.
  Result<> keep_in_touch(const MayGoOn& may_wait);

  // Null if there is none.
  std::shared_ptr<MachineLink> link() const;
  // Null if calls are refused, and nothing while they wait.
  std::optional<std::shared_ptr<MachineLink>> link_for_calls() const;

 private:
  Result<wire::GuestConfig> read_settings() const;
  Result<> brief(MachineLink& link, bool is_new, const MayGoOn& may_wait) const;
  Result<> ask_activity(MachineLink& link, const MayGoOn& may_wait);
  void note_failure(const Error& error, MachineLink& link);
  bool is_ready() const { return link_ && link_->trouble() == 0 && briefed_version_ == version_; }
  void change(const std::function<void()>& step);

  const std::string settings_path_;
  const std::function<void()> on_change_;

  mutable std::mutex mutex_;
  std::shared_ptr<MachineLink> link_;
  std::optional<Error> absence_;
  std::optional<Error> failure_;
  int cut_briefings_ = 0;        // in a row
  int64_t version_ = 1;          // of what it should know
  int64_t briefed_version_ = 0;  // 0 for a guest that is new
  bool has_had_guest_ = false;
  Clock::time_point asked_at_;
  Clock::time_point called_at_;
  Clock::time_point active_at_;  // as it said at `asked_at_`
};

}  // namespace dsec::backends
