#include "backends/vm/full/disk_chain.h"

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "layers/disk/disk_layer.h"
#include "layers/disk/qcow2.h"
#include "layers/positioned_io.h"

namespace dsec::backends {
namespace {

constexpr size_t largest_disk_metadata = 16 * MiB;

Failure no_disk() {
  return invalid_request("a full VM needs an image that was imported from a qcow2 or raw disk");
}

Result<> add_disk_files(DiskChain& chain, const layers::LocalLayer& layer) {
  DSEC_ASSIGN(const layers::MountSource source, layers::source_of(layer));
  if (source.data_path.empty()) return {};
  DSEC_ASSIGN(const Fd metadata_file, open_at(AT_FDCWD, source.metadata_path, O_RDONLY));
  if (std::cmp_greater(lseek(metadata_file.get(), 0, SEEK_END), largest_disk_metadata))
    return no_disk();
  DSEC_ASSIGN(const std::string metadata,
              read_file(AT_FDCWD, source.metadata_path, largest_disk_metadata));
  DSEC_ASSIGN(const Fd data, open_at(AT_FDCWD, source.data_path, O_RDONLY));
  DSEC_ASSIGN(const off_t size, DSEC_SYS("measure a layer", lseek(data.get(), 0, SEEK_END)));
  DSEC_ASSIGN(const auto files, layers::find_disk_files(metadata, size));

  for (const layers::DiskFile& file : files) {
    if (file.is_base != chain.parts.empty())
      return invalid_request("the image must have one file in /disk, beneath its changes");
    DSEC_TRY(chain.check_has_room());
    std::string start(std::min(file.size, layers::qcow2::header_size), '\0');
    DSEC_TRY(layers::read_at(data.get(), file.offset, start));
    const Result<layers::qcow2::Header> header = layers::qcow2::parse_header(start);
    if (!header) return with_context(header.error(), "the image's disk");
    chain.disk_size = header->disk_size;
    DSEC_ASSIGN(Fd copy, DSEC_SYS_FD("dup", fcntl(data.get(), F_DUPFD_CLOEXEC, 0)));
    chain.parts.push_back({std::move(copy), file.offset, file.size});
  }
  return {};
}

}  // namespace

Result<> DiskChain::check_has_room() const {
  // QEMU's command line must fit in one message to its warden.
  constexpr size_t most_snapshots = 128;
  if (parts.size() <= most_snapshots) return {};
  return invalid_request(concat("a disk can have at most ", most_snapshots, " snapshots on it"));
}

Result<DiskChain> DiskChain::open(const RootLayers& layers) {
  DiskChain chain;
  for (const auto* group : {&layers.images, &layers.snapshots}) {
    for (const layers::LocalCopy& layer : *group) DSEC_TRY(add_disk_files(chain, *layer));
  }
  if (chain.parts.empty()) return no_disk();
  return chain;
}

}  // namespace dsec::backends
