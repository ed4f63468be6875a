#pragma once

#include "backends/vm/full/reception.h"
#include "backends/vm/machine_link.h"

namespace dsec::backends {

// In a full VM's folder: the wire::GuestConfig that each guest is given as it starts.
inline constexpr const char* settings_file = "/settings";

// The guest of a full VM, which comes and goes. Calls reach it only while it knows the time and the
// settings. The one thread that tends the machine calls `begin`, `drop` and `brief`.
class GuestSession final : public Reception::Host {
 public:
  // `on_change` comes whenever a call that waits, or the tending thread, may have more to do.
  GuestSession(const std::string& dir, std::function<void()> on_change)
      : settings_path_(dir + settings_file), on_change_(std::move(on_change)) {}

  Result<> note_setting(const wire::Frame& request) override;
  Result<bool> pass_on(Fd& socket) override;

  // Calls wait until `brief` has succeeded.
  Result<> begin(Fd socket);
  // Closes the guest's connections. Calls then get `refusal`, or without one wait for `begin`.
  void drop(std::optional<Error> refusal);
  // The same, with the refusal that says how to get a guest.
  void note_absence();

  // The machine has stood still, so its clock is wrong.
  void note_lost_time();
  bool needs_briefing() const;
  // Blocking. If it fails, calls get its error until it is tried again and succeeds.
  Result<> brief(const MayGoOn& may_wait);

  // Null if there is none.
  std::shared_ptr<MachineLink> link() const;
  // Null unless it has been briefed at some time.
  std::shared_ptr<MachineLink> link_to_known_guest() const;

 private:
  Result<wire::GuestConfig> read_settings() const;
  Result<> tell(MachineLink& link, bool is_new, const MayGoOn& may_wait) const;
  void change(const std::function<void()>& step);

  const std::string settings_path_;
  const std::function<void()> on_change_;

  mutable std::mutex mutex_;
  std::shared_ptr<MachineLink> link_;
  std::optional<Error> refusal_;
  int64_t version_ = 1;          // of what it should know
  int64_t briefed_version_ = 0;  // 0 for a guest that is new
  bool has_had_guest_ = false;
};

}  // namespace dsec::backends
