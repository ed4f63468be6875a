#pragma once

#include "backends/vm/full/guest_session.h"
#include "backends/vm/full/pc_vmm.h"
#include "backends/vm/vmm_cell.h"

namespace dsec::backends {

inline constexpr const char* watch_socket = "watch";

// A full VM's link. While the machine runs, a thread follows its state: it links to each guest that
// starts, has failed reads of the disk tried again, and notes the VMM's end.
// The trouble EDQUOT says that the machine has outgrown its disk, and EPROTO that it has crashed.
class Attendant final : public Link {
 public:
  static Result<std::unique_ptr<Attendant>> open(VmmCell cell, const PcVmm& vmm);
  Attendant(VmmCell cell, const PcVmm& vmm, Fd wake, Fd wake_for_reception);
  Attendant(const Attendant&) = delete;
  Attendant& operator=(const Attendant&) = delete;
  ~Attendant() override;

  // For `init` it fails with EAGAIN while a guest is being briefed, and ENOENT if there is none.
  Result<Fd> connect(wire::Service service) override;
  void attach(Fd socket, bool may_be_torn) override;
  // It does not fail: a guest that is too slow loses its connections.
  Result<> hush(const MayGoOn& may_wait) override;
  void carry_on() override;
  void detach() override;
  void end() override { end_with(ECANCELED); }
  int trouble() const override { return trouble_; }

  void note_lost_time() { guest_.note_lost_time(); }
  void note_vmm_has_ended();
  bool is_off() const { return is_off_; }
  bool was_held_since(Clock::time_point time) const { return held_at_.load() >= time; }

 private:
  void start_tending();
  void stop_tending();
  Result<> tend(const MayGoOn& is_wanted);
  // Gives whether a guest has its port open.
  Result<bool> look_after(PcControl& control);
  Result<> follow_guest(bool has_port_open);
  void end_with(int trouble);

  const VmmCell cell_;
  const PcVmm& vmm_;
  const Fd wake_;
  std::atomic<int> trouble_ = 0;
  std::atomic<bool> is_off_ = false;
  std::atomic<bool> should_stop_ = false;
  bool is_hushed_ = false;
  std::atomic<Clock::time_point> held_at_ = Clock::time_point();  // by an error of its disk
  GuestSession guest_;
  Reception reception_;
  std::thread tender_;
};

Failure machine_is_off();

}  // namespace dsec::backends
