#pragma once

#include <array>

#include "model/fields.h"

namespace dsec {

// An image that was imported from a disk has this label, which says what `automatic` means.
inline constexpr const char* firmware_label = "dsec.firmware";

// The limit on a machine's changes also holds for the file in which a pause saves its devices. They
// take at most this, beside the pictures in video memory.
inline constexpr int64_t saved_devices_mb = 24;

enum class Firmware : uint8_t { automatic, bios, uefi };
constexpr auto names_of(Firmware /*tag*/) {
  return std::to_array<std::string_view>({"auto", "bios", "uefi"});
}

enum class Display : uint8_t { vga, virtio_gpu };
constexpr auto names_of(Display /*tag*/) {
  return std::to_array<std::string_view>({"vga", "virtio_gpu"});
}

// A full VM's hardware.
struct FullVmSpec {
  Firmware firmware = Firmware::automatic;
  Display display = Display::vga;
  int64_t screen_width = 1280;  // what the monitor asks for; the system decides
  int64_t screen_height = 800;
  bool virtio = true;  // or else a SATA disk and an Intel network card, which need no added drivers
  std::optional<int64_t> disk_size_mb;    // unset: the image's
  std::optional<std::string> cloud_init;  // user data; cloud-init then adds dsec-guest too

  // Of one picture, rounded up.
  int64_t screen_mb() const { return ((4 * screen_width * screen_height) >> 20) + 1; }

  static void fields(auto& self, auto&& visit) {
    visit("firmware", self.firmware);
    visit("display", self.display);
    visit("screen_width", self.screen_width);
    visit("screen_height", self.screen_height);
    visit("virtio", self.virtio);
    visit("disk_size_mb", self.disk_size_mb);
    visit("cloud_init", self.cloud_init);
  }
};

}  // namespace dsec
