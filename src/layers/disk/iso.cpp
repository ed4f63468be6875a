#include "layers/disk/iso.h"

#include <archive.h>
#include <archive_entry.h>

#include <memory>

#include "base/text.h"

namespace dsec::layers {

Result<std::string> make_iso(const std::string& label, const StringMap& files) {
  std::string image;
  const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), archive_write_free);
  auto append = [](archive* /*writer*/, void* into, const void* bytes, size_t size) {
    static_cast<std::string*>(into)->append(static_cast<const char*>(bytes), size);
    return static_cast<la_ssize_t>(size);
  };
  bool is_well = archive_write_set_format_iso9660(writer.get()) == ARCHIVE_OK &&
                 archive_write_set_format_option(writer.get(), nullptr, "volume-id",
                                                 label.c_str()) == ARCHIVE_OK &&
                 archive_write_open(writer.get(), &image, nullptr, append, nullptr) == ARCHIVE_OK;
  for (const auto& [name, contents] : files) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0444);
    archive_entry_set_size(entry.get(), std::ssize(contents));
    is_well =
        is_well && archive_write_header(writer.get(), entry.get()) == ARCHIVE_OK &&
        archive_write_data(writer.get(), contents.data(), contents.size()) == std::ssize(contents);
  }
  if (is_well && archive_write_close(writer.get()) == ARCHIVE_OK) return image;
  const char* const why = archive_error_string(writer.get());
  return platform_fault(concat("cannot make an ISO image: ", why != nullptr ? why : "no reason"));
}

}  // namespace dsec::layers
