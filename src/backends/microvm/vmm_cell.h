#pragma once

#include "backends/backend.h"
#include "backends/microvm/vmm.h"
#include "jail/cgroup_tree.h"

namespace dsec::backends {

// What all machines share.
struct MachineSite {
  JailParts jail;
  std::unique_ptr<Vmm> vmm;
  std::string dir;  // with a folder for each
};

// In a machine's folder, and a saved one's.
inline constexpr const char* memory_file = "/memory";
inline constexpr const char* devices_file = "/devices";
inline constexpr const char* disk_file = "/disk";
inline constexpr const char* docker_disk_file = "/docker";

// A machine's VMM in its jail. It holds nothing, so any server can take it over. Every call blocks.
class VmmCell {
 public:
  VmmCell(const MachineSite& site, std::string name)
      : site_(site), name_(std::move(name)), dir_(site.dir + "/" + name_) {}

  const std::string& name() const { return name_; }
  const std::string& dir() const { return dir_; }

  // From the files in its folder. With no `initrd` it waits for saved state.
  Result<> start(const Shape& shape, const LayerMap& layers, Fd initrd,
                 const jail::Limits& limits) const;
  Result<> limit(const jail::Limits& limits) const;
  bool is_alive() const;
  double cpu_seconds() const;
  // Succeeds if it has ended.
  Result<> end() const;

  Result<Fd> connect_link() const;
  Result<std::unique_ptr<VmmControl>> control(const MayGoOn& may_wait) const;

  // Of a machine that stands still, into the folder `into`.
  Result<> save(VmmControl& control, const Shape& shape, const std::string& into,
                const MayGoOn& may_go_on) const;

  // These three are for a VMM that has ended or is about to.
  bool was_shut_down() const;
  // The last of it, as plain text.
  std::string console() const;
  // With what the VMM and the console said.
  Failure explain(const Error& error) const;

 private:
  Result<> hand_over(const Fd& warden, const Shape& shape, const VmmLaunch& launch) const;
  Result<Fd> open_process() const;
  std::optional<int> await_status() const;

  const MachineSite& site_;
  std::string name_;
  std::string dir_;
};

}  // namespace dsec::backends
