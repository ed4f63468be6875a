#include "layers/disk/firmware.h"

#include <cstring>

namespace dsec::layers {
namespace {

using namespace std::string_view_literals;

constexpr size_t boot_code_size = 440;
constexpr size_t mbr_entries_at = 446;
constexpr size_t mbr_entry_size = 16;
constexpr char protects_gpt = '\xEE';
constexpr char is_efi_system = '\xEF';

constexpr size_t gpt_entry_size = 128;
constexpr uint64_t gpt_entry_sectors = 32;
constexpr auto bios_boot_type = "Hah!IdontNeedEFI"sv;
constexpr auto efi_system_type =
    "\x28\x73\x2A\xC1\x1F\xF8\xD2\x11\xBA\x4B\x00\xA0\xC9\x3E\xC9\x3B"sv;
constexpr int legacy_bootable = 1 << 2;

// Windows leaves boot code on a disk that only UEFI can start, so that alone proves nothing.
Result<Firmware> firmware_for_gpt(const ReadSector& read_sector) {
  DSEC_ASSIGN(const std::string header, read_sector(1));
  uint64_t first = 0;
  std::memcpy(&first, &header[72], sizeof first);
  Firmware firmware = Firmware::bios;
  for (uint64_t number = 0; number < gpt_entry_sectors; ++number) {
    DSEC_ASSIGN(const std::string sector, read_sector(first + number));
    for (size_t at = 0; at < sector.size(); at += gpt_entry_size) {
      const std::string_view entry = std::string_view(sector).substr(at, gpt_entry_size);
      if (entry.starts_with(bios_boot_type) || (entry[48] & legacy_bootable) != 0)
        return Firmware::bios;
      if (entry.starts_with(efi_system_type)) firmware = Firmware::uefi;
    }
  }
  return firmware;
}

}  // namespace

Result<Firmware> firmware_for(const ReadSector& read_sector) {
  DSEC_ASSIGN(const std::string mbr, read_sector(0));
  std::string types;
  for (size_t entry = 0; entry < 4; ++entry)
    types += mbr[mbr_entries_at + (entry * mbr_entry_size) + 4];
  const bool has_boot_code = mbr.find_first_not_of('\0') < boot_code_size;
  if (types.contains(protects_gpt))
    return has_boot_code ? firmware_for_gpt(read_sector) : Firmware::uefi;
  return !has_boot_code && types.contains(is_efi_system) ? Firmware::uefi : Firmware::bios;
}

}  // namespace dsec::layers
