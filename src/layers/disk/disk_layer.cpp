#include "layers/disk/disk_layer.h"

#include "base/syscall.h"
#include "base/text.h"
#include "compression/format.h"
#include "layers/disk/firmware.h"
#include "layers/disk/qcow2_reader.h"
#include "layers/erofs/decode.h"
#include "layers/positioned_io.h"
#include "layers/rewrite/contents.h"
#include "layers/source/decompress.h"

namespace dsec::layers {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view base_dir = "disk";
constexpr std::string_view changes_dir = "disk-changes";
constexpr uint64_t sector_size = 512;

Result<> check_is_no_other_format(std::string_view start) {
  for (const auto& [format, offset, mark] : {std::tuple("VMDK", size_t{0}, "KDMV"sv),
                                             {"VMDK", 0, "# Disk DescriptorFile"},
                                             {"VHDX", 0, "vhdxfile"},
                                             {"VHD", 0, "conectix"},
                                             {"VDI", 64, "\x7f\x10\xda\xbe"}}) {
    // A tar starts with a name, which may be any of these.
    if (start.size() == sector_size && start.substr(offset).starts_with(mark) &&
        !start.substr(257).starts_with("ustar")) {
      return invalid_request(concat("it is a disk in the format ", format,
                                    "; convert it with `qemu-img convert -O qcow2`"));
    }
  }
  return {};
}

// A tar has zeros where a boot sector has its mark.
bool starts_a_disk(std::string_view start) {
  return start.starts_with(qcow2::magic) ||
         (start.size() >= sector_size && start.substr(510, 2) == "\x55\xAA");
}

Result<> check_is_no_packed_disk(const Extent& file) {
  ExtentInput stored(file, [](uint64_t /*bytes_done*/) { return Result<>(); });
  DecompressedInput input(stored);
  // The reader of tars has more to say about damage.
  if (!starts_a_disk(input.next().value_or(""))) return {};
  return invalid_request("it is a compressed disk; decompress it first");
}

Result<std::string> read_padded(const Extent& file, uint64_t offset, uint64_t size) {
  std::string bytes(size, '\0');
  DSEC_TRY(read_at(file.file->get(), file.offset + offset, bytes));
  return bytes;
}

Result<erofs::FileWriter> add_file(std::string_view path, uint64_t size, erofs::Tree& tree,
                                   erofs::DataSink& data) {
  DSEC_ASSIGN(erofs::Inode* const inode, tree.add(path, {.mode = S_IFREG | 0444, .size = size}));
  return erofs::FileWriter(*inode, data);
}

Result<> copy_file(const Extent& file, std::string_view path, erofs::Tree& tree,
                   erofs::DataSink& data, const OnRead& on_read) {
  DSEC_ASSIGN(erofs::FileWriter writer, add_file(path, file.size, tree, data));
  ExtentInput input(file, on_read);
  for (uint64_t done = 0;;) {
    DSEC_ASSIGN(const std::string_view bytes, input.next());
    if (bytes.empty()) return writer.finish();
    DSEC_TRY(writer.write(done, bytes));
    done += bytes.size();
  }
}

Result<std::vector<uint64_t>> clusters_with_data(const Extent& raw, const OnRead& on_read) {
  const std::string zeros(qcow2::cluster_size, '\0');
  std::vector<uint64_t> clusters;
  for (uint64_t cluster = 0;; ++cluster) {
    const Result<off_t> next = DSEC_SYS(
        "seek",
        lseek(raw.file->get(), static_cast<off_t>(cluster * qcow2::cluster_size), SEEK_DATA));
    if (failed_with(next, ENXIO)) return clusters;
    DSEC_TRY(next);
    if (std::cmp_greater_equal(*next, raw.size)) return clusters;
    cluster = *next / qcow2::cluster_size;
    DSEC_TRY(on_read(0));
    DSEC_ASSIGN(const std::string bytes,
                read_padded(raw, cluster * qcow2::cluster_size, qcow2::cluster_size));
    if (bytes != zeros) clusters.push_back(cluster);
  }
}

Result<> convert_raw(const Extent& raw, std::string_view path, erofs::Tree& tree,
                     erofs::DataSink& data, const OnRead& on_read) {
  DSEC_ASSIGN(const std::vector<uint64_t> clusters, clusters_with_data(raw, on_read));
  const std::string tables = qcow2::tables_for(raw.size + (-raw.size % sector_size), clusters);
  DSEC_ASSIGN(erofs::FileWriter writer,
              add_file(path, tables.size() + (clusters.size() * qcow2::cluster_size), tree, data));
  DSEC_TRY(writer.write(0, tables));
  for (uint64_t done = tables.size(); const uint64_t cluster : clusters) {
    DSEC_TRY(on_read(cluster * qcow2::cluster_size));
    DSEC_ASSIGN(const std::string bytes,
                read_padded(raw, cluster * qcow2::cluster_size, qcow2::cluster_size));
    DSEC_TRY(writer.write(done, bytes));
    done += bytes.size();
  }
  return writer.finish();
}

Result<Firmware> examine_disk(const Extent& file, bool is_raw, const OnRead& on_read) {
  if (is_raw) {
    if (file.size > qcow2::largest_disk) return invalid_request("the disk is over 2 TiB");
    return firmware_for([&](uint64_t number) {
      return read_padded(file, std::min(number, file.size) * sector_size, sector_size);
    });
  }
  DSEC_ASSIGN(const qcow2::Reader reader, qcow2::Reader::open(file));
  DSEC_TRY(reader.check_is_whole(on_read));
  return firmware_for([&](uint64_t number) { return reader.sector(number); });
}

}  // namespace

Result<std::optional<ImageSource>> open_disk(const Extent& file, const OnRead& on_read) {
  DSEC_ASSIGN(const std::string start, file.head(sector_size));
  if (compression::format_of(start) != nullptr) {
    DSEC_TRY(check_is_no_packed_disk(file));
    return std::nullopt;
  }
  DSEC_TRY(check_is_no_other_format(start));
  if (!starts_a_disk(start)) return std::nullopt;
  DSEC_ASSIGN(const Firmware firmware,
              examine_disk(file, !start.starts_with(qcow2::magic), on_read));
  ImageSource source = {.layers = {{.tar = file, .is_disk = true}}};
  source.config.labels[firmware_label] = name_of(firmware);
  return source;
}

Result<> read_disk_layer(const Extent& disk, erofs::Tree& tree, erofs::DataSink& data,
                         const OnRead& on_read) {
  DSEC_ASSIGN(const std::string start, disk.head(qcow2::magic.size()));
  const std::string path = concat(base_dir, "/disk.qcow2");
  return (start == qcow2::magic ? copy_file : convert_raw)(disk, path, tree, data, on_read);
}

Result<> read_disk_changes(const Extent& changes, size_t depth, erofs::Tree& tree,
                           erofs::DataSink& data, const OnRead& on_read) {
  // Of one length, so that they sort.
  const std::string number = concat(10000 + depth).substr(1);
  return copy_file(changes, concat(changes_dir, "/", number, ".qcow2"), tree, data, on_read);
}

Result<std::vector<DiskFile>> find_disk_files(std::string_view metadata, uint64_t data_size) {
  erofs::Tree tree;
  DSEC_TRY(erofs::decode_metadata(metadata, data_size, tree));
  std::vector<DiskFile> files;
  for (const std::string_view dir_name : {base_dir, changes_dir}) {
    const erofs::Inode* const dir = tree.root().child(dir_name);
    if (dir == nullptr) continue;
    for (const auto& [name, file] : dir->children) {
      const std::vector<StoredRun> runs = stored_runs(*file);
      if (runs.size() != 1 || runs[0].size != file->attributes.size) {
        return invalid_request(concat(quote(concat("/", dir_name, "/", name)),
                                      " is sparse, or no file; import the disk by itself"));
      }
      files.push_back({runs[0].data_offset, runs[0].size, dir_name == base_dir});
    }
  }
  return files;
}

}  // namespace dsec::layers
