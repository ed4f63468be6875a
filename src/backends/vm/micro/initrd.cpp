#include "backends/vm/micro/initrd.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <bit>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "base/units.h"
#include "wire/codec.h"

// Placed by dsec_embed in CMakeLists.txt.
extern "C" const char dsec_init_begin, dsec_init_end;

namespace dsec::backends {
namespace {

void pad_to_word(std::string& archive) { archive.append(-archive.size() % 4, '\0'); }

// In cpio's "newc" format. The kernel reads one archive after another, and needs no trailer.
void append_to_cpio(std::string& archive, std::string_view name, std::string_view contents) {
  std::array<uint32_t, 13> header{};
  header[1] = S_IFREG | 0755;
  header[4] = 1;  // links
  header[6] = contents.size();
  header[11] = name.size() + 1;
  for (uint32_t& field : header) field = std::byteswap(field);
  archive +=
      concat("070701", to_hex({reinterpret_cast<const char*>(&header), sizeof header}), name);
  archive += '\0';
  pad_to_word(archive);
  archive += contents;
  pad_to_word(archive);
}

}  // namespace

Result<Fd> make_initrd(const Shape& shape, const wire::BootOrder& order) {
  DSEC_ASSIGN(std::string archive, read_file(AT_FDCWD, shape.bundle + "/initrd", 256 * MiB));
  append_to_cpio(archive, "init", {&dsec_init_begin, &dsec_init_end});
  append_to_cpio(archive, wire::boot_order_name, wire::encode(order));
  DSEC_ASSIGN(Fd file, DSEC_SYS_FD("memfd_create", memfd_create("initrd", MFD_CLOEXEC)));
  DSEC_TRY(write_all(file.get(), archive));
  return file;
}

}  // namespace dsec::backends
