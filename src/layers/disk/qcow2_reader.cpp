#include "layers/disk/qcow2_reader.h"

#include <zlib.h>
#include <zstd.h>

#include "layers/positioned_io.h"

namespace dsec::layers::qcow2 {
namespace {

constexpr uint64_t sector_bytes = 512;
constexpr uint64_t offset_mask = 0x00ff'ffff'ffff'fe00;
constexpr uint64_t compressed_flag = uint64_t{1} << 62;
constexpr uint64_t zero_flag = 1;

Failure cut_short() { return invalid_request("the qcow2 file is cut short"); }
Failure damaged_tables() { return invalid_request("the qcow2 file's tables are damaged"); }

}  // namespace

Result<Reader> Reader::open(Extent file) {
  DSEC_ASSIGN(const std::string start, file.head(header_size));
  DSEC_ASSIGN(const Header header, parse_header(start));
  return Reader(std::move(file), header);
}

Result<std::string> Reader::bytes_at(uint64_t offset, uint64_t size) const {
  if (offset > file_.size || size > file_.size - offset) return cut_short();
  std::string bytes(size, '\0');
  DSEC_ASSIGN(const size_t count, read_at(file_.file->get(), file_.offset + offset, bytes));
  if (count < size) return cut_short();
  return bytes;
}

Reader::Place Reader::place_of(std::string_view entry) const {
  const uint64_t word = number_in(entry.substr(0, 8));
  if ((word & compressed_flag) != 0) {
    const unsigned offset_bits = 70 - header_.cluster_bits;
    const uint64_t offset = word & ((uint64_t{1} << offset_bits) - 1);
    const uint64_t more_sectors = (word & (compressed_flag - 1)) >> offset_bits;
    return {offset, ((more_sectors + 1) * sector_bytes) - (offset % sector_bytes), true};
  }
  const bool has_data =
      header_.has_subclusters ? number_in(entry.substr(12, 4)) != 0 : (word & zero_flag) == 0;
  if (!has_data || (word & offset_mask) == 0) return {};
  return {word & offset_mask, cluster_bytes(), false};
}

Result<> Reader::check_is_whole(const OnRead& on_read) const {
  DSEC_ASSIGN(const std::string l1, bytes_at(header_.l1_offset, 8 * header_.l1_entries));
  uint64_t table_bytes = 0;
  for (size_t at = 0; at < l1.size(); at += 8) {
    const uint64_t offset = number_in(std::string_view(l1).substr(at, 8)) & offset_mask;
    if (offset == 0) continue;
    DSEC_TRY(on_read(0));
    DSEC_ASSIGN(const std::string table, bytes_at(offset, cluster_bytes()));
    table_bytes += table.size();
    if (table_bytes > file_.size || offset % cluster_bytes() != 0) return damaged_tables();
    for (size_t entry = 0; entry < table.size(); entry += entry_bytes()) {
      const Place place = place_of(std::string_view(table).substr(entry, entry_bytes()));
      if (place.size == 0) continue;
      if (place.offset >= file_.size) return cut_short();
      if (place.is_compressed) {
        DSEC_TRY(on_read(0));
        DSEC_TRY(contents_of(place));
      } else if (place.offset % cluster_bytes() != 0) {
        return damaged_tables();
      }
    }
  }
  return {};
}

Result<std::string> Reader::unpack(std::string packed) const {
  std::string plain(cluster_bytes(), '\0');
  size_t made = 0;
  if (header_.uses_zstd) {
    const size_t frame = ZSTD_findFrameCompressedSize(packed.data(), packed.size());
    if (ZSTD_isError(frame) == 0)
      made = ZSTD_decompress(plain.data(), plain.size(), packed.data(), frame);
  } else {
    z_stream stream = {.next_in = reinterpret_cast<Bytef*>(packed.data()),
                       .avail_in = static_cast<uInt>(packed.size()),
                       .next_out = reinterpret_cast<Bytef*>(plain.data()),
                       .avail_out = static_cast<uInt>(plain.size())};
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) return platform_fault("zlib cannot start");
    inflate(&stream, Z_FINISH);
    made = stream.total_out;
    inflateEnd(&stream);
  }
  if (made != plain.size()) return invalid_request("the qcow2 file has a damaged cluster");
  return plain;
}

Result<std::string> Reader::contents_of(const Place& place) const {
  if (place.offset >= file_.size) return cut_short();
  // The last cluster need not be written to its end.
  DSEC_ASSIGN(std::string bytes,
              bytes_at(place.offset, std::min(place.size, file_.size - place.offset)));
  if (place.is_compressed) return unpack(std::move(bytes));
  bytes.resize(cluster_bytes());
  return bytes;
}

Result<std::string> Reader::sector(uint64_t number) const {
  std::string zeros(sector_bytes, '\0');
  if (number >= header_.disk_size / sector_bytes) return zeros;
  const uint64_t cluster = number * sector_bytes / cluster_bytes();
  const uint64_t within = number * sector_bytes % cluster_bytes();
  const uint64_t per_table = cluster_bytes() / entry_bytes();
  if (cluster / per_table >= header_.l1_entries) return zeros;
  DSEC_ASSIGN(const std::string link, bytes_at(header_.l1_offset + (8 * (cluster / per_table)), 8));
  const uint64_t table = number_in(link) & offset_mask;
  if (table == 0) return zeros;
  DSEC_ASSIGN(const std::string entry,
              bytes_at(table + (cluster % per_table * entry_bytes()), entry_bytes()));
  const Place place = place_of(entry);
  if (place.size == 0) return zeros;
  DSEC_ASSIGN(const std::string bytes, contents_of(place));
  return bytes.substr(within, sector_bytes);
}

}  // namespace dsec::layers::qcow2
