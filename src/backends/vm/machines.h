#pragma once

#include "backends/vm/machine.h"
#include "backends/vm/micro/templates.h"
#include "backends/vm/vm_backend.h"

namespace dsec::backends {

// Makes, finds and removes a node's machines. Each is a cell of the container backend's too, with
// the same name: its cgroups, its place at the gateway and the copy of its changes are a cell's.
// Every call blocks, and may come from any thread.
class Machines {
 public:
  using MachinePtr = std::shared_ptr<Machine>;

  // Finds those that an earlier server left.
  static Result<std::unique_ptr<Machines>> open(const VmOptions& options, Backend& cells);
  Machines(const VmOptions& options, Backend& cells, const std::shared_ptr<const PcVmm>& vmm);

  // Null if it is no machine's.
  MachinePtr find(const std::string& handle) const;
  void remove_all_but(const std::map<std::string, RootLayers>& wanted);

  // Leaves nothing if it fails.
  Result<std::string> start(const Launch& launch);

  Result<> halt(const std::string& handle);
  // Succeeds for one that is partly made, or gone.
  Result<> remove(const std::string& handle);

  void abandon_all();

 private:
  using Begin = std::function<Result<>(Machine&)>;

  Result<std::string> make(const MachineRecord& record, const RootLayers& layers,
                           const egress::Access* access, const Begin& begin);
  Result<std::string> boot_microvm(MachineRecord record, const Launch& launch,
                                   const MayGoOn& may_wait);
  Result<std::string> boot_full_vm(MachineRecord record, const Launch& launch,
                                   const MayGoOn& may_wait);
  Result<std::string> copy(const SavedMachine& saved, MachineRecord record, const Launch& launch,
                           const MayGoOn& may_wait);
  Result<Origin> make_template(const Shape& shape, const RootLayers& layers, const Begin& boot);
  Result<Shape> choose_shape(const MayGoOn& may_wait);
  Result<> boot_for_trial(Shape shape, const MayGoOn& may_wait);
  Result<> leave_network(const std::string& handle) const;

  const VmOptions options_;
  Backend& cells_;
  const MachineSite site_;
  Templates templates_;
  std::atomic<bool> is_stopping_ = false;
  std::mutex trial_;
  std::optional<bool> kvm_works_;
  mutable std::mutex mutex_;
  std::map<std::string, MachinePtr> machines_;
};

}  // namespace dsec::backends
