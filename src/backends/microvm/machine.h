#pragma once

#include "backends/microvm/init_call.h"
#include "backends/microvm/machine_link.h"
#include "backends/microvm/vmm_cell.h"

namespace dsec::backends {

// A machine at one instant, from which any number can start. Its folder goes with it.
class SavedMachine {
 public:
  SavedMachine(std::string dir, Shape shape) : dir_(std::move(dir)), shape_(std::move(shape)) {}
  SavedMachine(const SavedMachine&) = delete;
  SavedMachine& operator=(const SavedMachine&) = delete;
  ~SavedMachine();

  const std::string& dir() const { return dir_; }
  const Shape& shape() const { return shape_; }

 private:
  std::string dir_;
  Shape shape_;
};

// The file "record.json" in a machine's folder.
struct MachineRecord {
  int64_t format = 1;
  std::string boot_id;  // of the host, since nothing of a machine's is synced
  Shape shape;
  double cpu_cores = 1;
  Qos qos = Qos::best_effort;
  double earlier_cpu_seconds = 0;  // of the VMMs that pauses have ended
  bool is_halted = false;          // and its changes are on its scratch disk
  std::optional<Error> loss;       // unless this kept them from it

  static void fields(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("boot_id", self.boot_id);
    visit("shape", self.shape);
    visit("cpu_cores", self.cpu_cores);
    visit("qos", self.qos);
    visit("earlier_cpu_seconds", self.earlier_cpu_seconds);
    visit("is_halted", self.is_halted);
    visit("loss", self.loss);
  }
};

// One microVM. It runs, or is paused, with all its state in the folder "paused" and no process, or
// has ended. Calls block and take turns, but for `link` and those from `gauge` on.
class Machine {
 public:
  Machine(const MachineSite& site, const std::string& name, MachineRecord record, RootLayers layers,
          std::unique_ptr<MachineLink> link);

  // With a new folder. One of the next two follows.
  static Result<std::shared_ptr<Machine>> make(const MachineSite& site, const std::string& name,
                                               MachineRecord record, RootLayers layers);
  Result<> boot(const LayerMap& layers, const wire::BootOrder& order, const MayGoOn& may_wait);
  Result<> start_from(const SavedMachine& saved, const MayGoOn& may_wait);

  // One that an earlier server left, in whatever state. `adopt` follows.
  static Result<std::shared_ptr<Machine>> find(const MachineSite& site, const std::string& name);
  void set_layers(RootLayers layers) { layers_ = std::move(layers); }
  Result<> adopt();

  Result<> pause(const MayGoOn& may_go_on);
  Result<> resume();
  // Of a paused machine: takes its saved memory out of the page cache. Gives what it had before.
  Result<int64_t> write_out();
  void read_in() const;

  // These two leave it running or paused, as it was. `before` comes first, if it runs.
  Result<Origin> save(const MayGoOn& before, const MayGoOn& may_go_on);
  // `root` is as for `import_disk`.
  Result<> copy_changes(const Fd& root, const MayGoOn& before, const MayGoOn& may_go_on);

  // The same for one that will never run again, and `note_halt` follows.
  Result<> copy_final_changes(const Fd& root);
  Result<> note_halt(const Result<>& copied);

  // Has the call that is under way, and all later ones, give up.
  void abandon() { is_abandoned_ = true; }
  // For one that the host has left unable to run. It counts as evicted, unless it is abandoned.
  void give_up_on();
  Result<> end();

  // Whoever makes, reads or removes the copy of its changes holds this meanwhile.
  std::unique_lock<std::mutex> hold_copy() { return std::unique_lock(copy_); }

  MachineLink& link() { return *link_; }
  // The last that it gave, if it cannot answer now.
  wire::MachineGauge gauge();
  MachineRecord record() const;
  double vmm_cpu_seconds() const { return cell_.cpu_seconds(); }
  bool is_paused() const { return is_paused_; }
  bool has_ended() const { return link_->trouble() != 0; }
  // For one whose guest is dead. Nothing, if the host is to blame.
  std::optional<Demise> demise() const;

 private:
  using Work = std::function<Result<>()>;
  static constexpr int64_t start_seconds = 300;

  Result<> change_record(const std::function<void(MachineRecord&)>& change);
  MayGoOn unless_abandoned(const MayGoOn& may_go_on) const;
  jail::Limits limits(double least_cores) const;
  Result<InitCall> call_init(int64_t seconds, const MayGoOn& may_wait);

  // The sandbox's processes stand still from `freeze`, in what is saved too, until `wake`.
  Result<> freeze(const MayGoOn& may_wait);
  Result<> wake(int64_t seconds, const MayGoOn& may_wait);
  // It waits only briefly: the machine wakes whenever it gets to it. Only the host can fail.
  Result<> wake_in_its_own_time();
  Result<> while_frozen(const MayGoOn& before, const MayGoOn& may_go_on, const Work& work);
  Result<> while_stopped(const std::function<Result<>(VmmControl&)>& work);

  Result<> load(const std::string& saved, const MayGoOn& may_wait, const Work& before_running);
  Result<> read_disk(const Fd& root, const MayGoOn& may_go_on);
  Result<> with_blame(Result<> done) const;
  Result<> suspend(const MayGoOn& may_go_on);
  Result<> restore();
  Result<> finish_adoption();

  const MachineSite& site_;
  const VmmCell cell_;
  const std::string paused_dir_;
  RootLayers layers_;
  std::unique_ptr<MachineLink> link_;
  std::mutex copy_;  // taken before the next
  std::mutex turn_;
  bool awaits_adoption_ = false;
  std::atomic<int64_t> bytes_before_pause_ = 0;
  std::atomic<bool> is_paused_ = false;
  std::atomic<bool> is_abandoned_ = false;

  mutable std::mutex mutex_;  // for these three, and held only briefly
  MachineRecord record_;
  wire::MachineGauge last_gauge_;
  Deadline no_gauge_until_;
};

// Succeeds if there is none.
Result<> remove_folder(const std::string& path);

}  // namespace dsec::backends
