#include "node/creation/plan.h"

#include <cmath>

#include "base/text.h"

namespace dsec::node {

SandboxSpec spec_of_a_copy(SandboxSpec spec) {
  spec.group.reset();
  if (std::exchange(spec.main, std::nullopt)) spec.main_command.clear();
  return spec;
}

Result<Plan> make_plan(const SandboxSpec& spec, LayerStack stack) {
  Plan plan = {.stack = std::move(stack), .launch = {.spec = spec}};
  const ImageConfig& base = plan.stack.images.at(0)->info.config;
  plan.launch.layers = plan.stack.to_mount();

  wire::GuestConfig& guest = plan.launch.guest;
  guest = {.env = spec.env,
           .user = spec.init_user.value_or(base.user.empty() ? "root" : base.user),
           .workdir = spec.workdir.value_or(base.workdir),
           .cpu_count = std::llround(std::ceil(spec.cpu_cores_limit)),
           .cpu_cores = spec.cpu_cores_limit,
           .memory_bytes = spec.memory_limit_mb * static_cast<int64_t>(MiB)};
  guest.env.insert(base.env.begin(), base.env.end());
  if (!guest.workdir.starts_with('/')) guest.workdir.insert(0, "/");

  SandboxSpec& filled = plan.launch.spec;
  // A full /dev/shm cannot be reclaimed, so it must leave room for a command to clear it.
  filled.shm_size_mb = spec.shm_size_mb.value_or(std::min<int64_t>(64, spec.memory_limit_mb / 2));
  filled.init_user = guest.user;
  filled.workdir = guest.workdir;

  if (spec.backend == BackendKind::fullvm) {
    FullVmSpec& pc = filled.fullvm.emplace(spec.fullvm.value_or(FullVmSpec()));
    const auto label = base.labels.find(firmware_label);
    const bool needs_uefi = label != base.labels.end() && label->second == name_of(Firmware::uefi);
    if (pc.firmware == Firmware::automatic)
      pc.firmware = needs_uefi ? Firmware::uefi : Firmware::bios;
  }

  if (!spec.main) plan.main_command = spec.main_command;
  if (spec.entrypoint) {
    plan.main_command = base.entrypoint;
    plan.main_command.insert(plan.main_command.end(), base.cmd.begin(), base.cmd.end());
    if (plan.main_command.empty()) {
      return invalid_request(concat("entrypoint was asked for, but the image ",
                                    quote(spec.container_image), " has no ENTRYPOINT or CMD"));
    }
  }
  return plan;
}

}  // namespace dsec::node
