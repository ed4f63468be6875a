#pragma once

#include "backends/desktop.h"
#include "backends/vm/full/attendant.h"
#include "backends/vm/machine.h"

namespace dsec::backends {

// A PC that boots whatever its disk holds. Its changes are the qcow2 file "disk" in its folder.
class FullVm final : public Machine, public Desktop {
 public:
  static Result<std::shared_ptr<FullVm>> open(const MachineSite& site, const std::string& name,
                                              MachineRecord record, RootLayers layers);
  FullVm(VmmCell cell, const MachineSite& site, MachineRecord record, RootLayers layers,
         std::unique_ptr<Attendant> attendant);

  // Returns once its firmware runs.
  Result<> boot(const MayGoOn& may_wait);

  Result<bool> snapshot(Backend& cells, const SnapshotJob& job, layers::erofs::Tree& tree,
                        layers::erofs::DataSink& data) override;
  Result<> put_changes_by() override;
  wire::MachineGauge gauge() override;
  std::optional<Demise> demise() const override;

  Result<std::string> screenshot() override;
  Result<> input(const InputRequest& request) override;
  Result<ConsoleOutput> read_console(int64_t after) override;
  Result<Fd> connect_viewer() override;
  bool is_off() const override { return attendant_.is_off(); }

 private:
  std::vector<const char*> own_files() const override;
  Result<> start_vmm_on(Fd memory) override;
  Result<> freeze(const MayGoOn& /*may_wait*/) override { return {}; }
  Result<> wake(int64_t seconds, const MayGoOn& may_wait) override;
  void note_missing_vmm() override { attendant_.note_vmm_has_ended(); }
  bool has_just_turned_off(const Error& error) override;

  Result<> start_vmm(const DiskChain& chain, Fd memory);
  // Has a guest, if there is one, write out what the system has cached.
  Result<> sync_guest(const MayGoOn& may_wait);
  Result<> with_control(const char* socket, const std::function<Result<>(PcControl&)>& work);

  Attendant& attendant_;
  std::mutex input_turn_;
};

}  // namespace dsec::backends
