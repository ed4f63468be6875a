#include "layers/disk/qcow2.h"

#include <set>

#include "base/text.h"

namespace dsec::layers::qcow2 {
namespace {

constexpr uint64_t entries_per_table = cluster_size / 8;
constexpr uint64_t counts_per_block = cluster_size / 2;
constexpr uint64_t has_one_reference = uint64_t{1} << 63;

// Of the field `incompatible_features`.
constexpr uint64_t is_corrupt = 1 << 1;
constexpr uint64_t has_data_file = 1 << 2;
constexpr uint64_t has_other_compression = 1 << 3;
constexpr uint64_t has_extended_l2 = 1 << 4;

uint64_t whole_units(uint64_t count, uint64_t unit) { return (count + unit - 1) / unit; }

void put_number(std::string& file, uint64_t offset, size_t size, uint64_t number) {
  for (; size > 0; number >>= 8) file[offset + --size] = static_cast<char>(number);
}

Failure needs_converting(std::string_view why) {
  return invalid_request(
      concat("the qcow2 file ", why, "; `qemu-img convert -O qcow2` makes one that will do"));
}

}  // namespace

uint64_t number_in(std::string_view bytes) {
  uint64_t number = 0;
  for (const unsigned char byte : bytes) number = (number << 8) | byte;
  return number;
}

Result<Header> parse_header(std::string_view start) {
  if (!start.starts_with(magic)) return invalid_request("it is not a qcow2 file");
  if (start.size() < header_size) return invalid_request("the qcow2 file is cut short");
  auto field = [&](size_t offset, size_t size) { return number_in(start.substr(offset, size)); };
  const uint64_t version = field(4, 4);
  if (version != 2 && version != 3) return needs_converting(concat("has version ", version));
  const uint64_t features = version == 3 ? field(72, 8) : 0;
  if (field(8, 8) != 0) return needs_converting("has a backing file");
  if ((features & has_data_file) != 0) return needs_converting("has its data in another file");
  if (field(32, 4) != 0) return needs_converting("is encrypted");
  if ((features & is_corrupt) != 0) return needs_converting("is marked as corrupt");
  if (features >= 2 * has_extended_l2) return needs_converting("has a feature that is too new");

  const Header header = {.disk_size = field(24, 8),
                         .cluster_bits = static_cast<unsigned>(field(20, 4)),
                         .l1_offset = field(40, 8),
                         .l1_entries = field(36, 4),
                         .has_subclusters = (features & has_extended_l2) != 0,
                         .uses_zstd = (features & has_other_compression) != 0};
  if (header.cluster_bits < 9 || header.cluster_bits > 21 || header.l1_entries > 4 * MiB ||
      header.disk_size == 0)
    return invalid_request("the qcow2 file's header is damaged");
  if (header.disk_size > largest_disk) return invalid_request("the disk is over 2 TiB");
  const uint64_t cluster = uint64_t{1} << header.cluster_bits;
  const uint64_t per_table = cluster / (header.has_subclusters ? 16 : 8);
  const bool has_bad_extension =
      version == 3 && (field(96, 4) > 6 || field(100, 4) < 104 || field(100, 4) > cluster);
  if (header.l1_entries < whole_units(header.disk_size, cluster * per_table) ||
      header.l1_offset % cluster != 0 || field(48, 8) % cluster != 0 || field(56, 4) == 0 ||
      has_bad_extension)
    return invalid_request("the qcow2 file's header is damaged");
  return header;
}

std::string tables_for(uint64_t disk_size, std::span<const uint64_t> clusters) {
  std::set<uint64_t> tables;
  for (const uint64_t cluster : clusters) tables.insert(tables.end(), cluster / entries_per_table);
  const uint64_t l1_entries = whole_units(disk_size, cluster_size * entries_per_table);

  // In clusters. The header, the table of reference counts and the L1 table each fit in one.
  constexpr uint64_t counts_table_at = 1;
  constexpr uint64_t l1_at = 2;
  constexpr uint64_t counts_at = 3;
  const uint64_t others = counts_at + tables.size() + clusters.size();
  const uint64_t count_blocks = whole_units(others, counts_per_block - 1);
  const uint64_t l2_at = counts_at + count_blocks;
  const uint64_t data_at = l2_at + tables.size();

  std::string file(data_at * cluster_size, '\0');
  file.replace(0, magic.size(), magic);
  put_number(file, 4, 4, 3);    // version
  put_number(file, 20, 4, 16);  // cluster_bits
  put_number(file, 24, 8, disk_size);
  put_number(file, 36, 4, l1_entries);
  put_number(file, 40, 8, l1_at * cluster_size);
  put_number(file, 48, 8, counts_table_at * cluster_size);
  put_number(file, 56, 4, 1);     // refcount_table_clusters
  put_number(file, 96, 4, 4);     // refcount_order
  put_number(file, 100, 4, 104);  // header_length

  for (uint64_t block = 0; block < count_blocks; ++block)
    put_number(file, (counts_table_at * cluster_size) + (8 * block), 8,
               (counts_at + block) * cluster_size);
  for (uint64_t used = 0; used < others + count_blocks; ++used)
    put_number(file, (counts_at * cluster_size) + (2 * used), 2, 1);

  uint64_t table_at = l2_at - 1;
  for (size_t index = 0; index < clusters.size(); ++index) {
    const uint64_t table = clusters[index] / entries_per_table;
    if (index == 0 || table != clusters[index - 1] / entries_per_table) {
      put_number(file, (l1_at * cluster_size) + (8 * table), 8,
                 has_one_reference | (++table_at * cluster_size));
    }
    put_number(file, (table_at * cluster_size) + (8 * (clusters[index] % entries_per_table)), 8,
               has_one_reference | ((data_at + index) * cluster_size));
  }
  return file;
}

}  // namespace dsec::layers::qcow2
