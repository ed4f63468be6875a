#pragma once

#include "backends/vm/init_call.h"
#include "backends/vm/machine.h"
#include "backends/vm/micro/layer_map.h"

namespace dsec::backends {

// A machine with our kernel, whose dsec-init makes a sandbox of layers. The copy of its changes is
// the scratch disk of a cell with its name.
class MicroVm final : public Machine {
 public:
  static Result<std::shared_ptr<MicroVm>> open(const MachineSite& site, const std::string& name,
                                               MachineRecord record, RootLayers layers);
  MicroVm(VmmCell cell, const MachineSite& site, MachineRecord record, RootLayers layers,
          std::unique_ptr<Link> link)
      : Machine(std::move(cell), site, std::move(record), std::move(layers), std::move(link)) {}

  Result<> boot(const LayerMap& map, const wire::BootOrder& order, const MayGoOn& may_wait);

  Result<bool> snapshot(Backend& cells, const SnapshotJob& job, layers::erofs::Tree& tree,
                        layers::erofs::DataSink& data) override;
  Result<> put_changes_by() override;
  wire::MachineGauge gauge() override;
  std::optional<Demise> demise() const override;

 private:
  std::vector<const char*> own_files() const override;
  Result<> start_vmm_on(Fd memory) override;
  Result<> freeze(const MayGoOn& may_wait) override;
  Result<> wake(int64_t seconds, const MayGoOn& may_wait) override;

  // With one of `memory` and `initrd`.
  Result<> start_vmm(const LayerMap& map, Fd memory, Fd initrd);
  Result<InitCall> call_init(int64_t seconds, const MayGoOn& may_wait);
  // An empty upper directory, to be read as a container's.
  Result<Fd> make_room_for_changes() const;
  Result<> read_disk(const Fd& root, const MayGoOn& may_go_on);

  std::mutex gauge_mutex_;  // for these two, and held only briefly
  wire::MachineGauge last_gauge_;
  Deadline no_gauge_until_;
};

}  // namespace dsec::backends
