#pragma once

#include "backends/vm/full/pc_vmm.h"
#include "base/text.h"
#include "shim/pieces.h"

namespace dsec::backends {

Result<VmmLaunch> microvm_command_line(const Hardware& hardware, const Fd& shim);
Result<VmmLaunch> pc_command_line(const PcHardware& hardware, const Fd& shim);

Result<Fd> sealed_file(const char* name, std::string_view bytes);

// What those two have in common.
class CommandLine {
 public:
  // `machine` is further properties of the q35.
  static Result<CommandLine> begin(const Shape& shape, const Fd& shim, std::string_view machine);
  Result<VmmLaunch> finish() &&;

  void flag(std::string name) { launch_.order.argv.push_back(std::move(name)); }
  void option(std::string name, const auto&... value) {
    flag(std::move(name));
    flag(concat(value...));
  }
  void set_variable(const char* name) { launch_.order.env.push_back(concat(name, "=1")); }

  // Gives its number in QEMU.
  Result<int> give(const Fd& fd);
  Result<> give_as_standard_input(const Fd& fd);

  // A file whose pieces the shim maps. To QEMU it is shared, and so is left out of the saved state.
  Result<int> add_stand_in(std::string_view id, int64_t size, std::string_view more);
  void add_piece(const shim::Piece& piece) { pieces_.push_back(piece); }

  // If `file` is open, the machine waits for its saved state.
  Result<> add_memory(int64_t size_mb, const Fd& file);
  Result<> add_monitor(std::string_view id, const Fd& listener);
  // Its console, its link and its network, which has no card yet.
  Result<> add_channels(const Fd& link_listener);
  // Gives the name of its block node.
  Result<std::string> add_file(const Fd& file, bool is_read_only);

 private:
  VmmLaunch launch_;
  std::vector<shim::Piece> pieces_;
};

}  // namespace dsec::backends
