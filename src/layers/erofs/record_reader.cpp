#include "layers/erofs/record_reader.h"

#include <algorithm>

#include "layers/erofs/xattrs.h"

namespace dsec::layers::erofs {
namespace {

constexpr uint32_t chunk_bits_mask = 0x1F;

Attributes attributes_in(const ExtendedInode& header) {
  Attributes attributes = {.mode = header.mode,
                           .uid = header.uid,
                           .gid = header.gid,
                           .mtime = static_cast<int64_t>(header.mtime),
                           .mtime_nanoseconds = header.mtime_nanoseconds};
  if (S_ISCHR(header.mode) || S_ISBLK(header.mode)) {
    attributes.device_major = header.location >> 8 & 0xFFF;
    attributes.device_minor = (header.location & 0xFF) | (header.location >> 20) << 8;
  }
  return attributes;
}

}  // namespace

RecordReader::RecordReader(std::string_view metadata, uint64_t data_size)
    : metadata_(metadata),
      data_size_(data_size),
      metadata_left_(metadata.size()),
      data_left_(data_size) {}

Result<uint64_t> RecordReader::read_root_nid() {
  DSEC_ASSIGN(const std::string_view bytes, take(SuperBlock::offset, sizeof(SuperBlock)));
  const auto super = structure_in<SuperBlock>(bytes);
  constexpr uint32_t known_features =
      SuperBlock::incompatible_chunked_files | SuperBlock::incompatible_device_table;
  if (super.magic != SuperBlock().magic || super.block_size_bits != block_bits ||
      super.first_inode_block != 0 || (super.incompatible_features & ~known_features) != 0) {
    return platform_fault("its superblock is not a layer's");
  }
  if (super.block_count * block_size != metadata_.size()) {
    return platform_fault("its size is not the one that it states");
  }
  return super.root_nid;
}

Result<Record> RecordReader::read(uint64_t nid) {
  uint64_t offset = std::min<uint64_t>(nid, metadata_.size()) * inode_slot_size;
  DSEC_ASSIGN(const std::string_view bytes, take(offset, sizeof(ExtendedInode)));
  const auto header = structure_in<ExtendedInode>(bytes);
  offset += sizeof header;

  Record record = {.attributes = attributes_in(header)};
  if (header.xattr_words > 0) {
    DSEC_ASSIGN(const std::string_view xattrs,
                take(offset, xattr_header_size + (header.xattr_words - uint64_t{1}) * 4));
    DSEC_ASSIGN(record.attributes.xattrs, decode_xattrs(xattrs));
    offset += xattrs.size();
  }
  if (S_ISREG(header.mode) && header.size > 0) {
    DSEC_TRY(read_chunks(header, round_up(offset, sizeof(ChunkIndex)), record));
    return record;
  }
  DSEC_ASSIGN(std::string contents, read_contents(header, offset));
  if (S_ISDIR(header.mode)) {
    record.listing = std::move(contents);
  } else if (S_ISLNK(header.mode)) {
    record.attributes.link_target = std::move(contents);
  }
  return record;
}

Result<std::string_view> RecordReader::take(uint64_t offset, uint64_t size) {
  if (offset > metadata_.size() || size > metadata_.size() - offset) {
    return platform_fault("it points past its end");
  }
  if (size > metadata_left_) return platform_fault("its inodes overlap");
  metadata_left_ -= size;
  return metadata_.substr(offset, size);
}

Result<std::string> RecordReader::read_contents(const ExtendedInode& header, uint64_t tail_offset) {
  const bool has_tail =
      header.format == ExtendedInode::format_of(DataLayout::blocks_and_inline_tail);
  if (!has_tail && header.format != ExtendedInode::format_of(DataLayout::blocks)) {
    return platform_fault("an inode has an unknown format");
  }
  const uint64_t tail_size = has_tail ? header.size % block_size : 0;
  std::string contents;
  if (header.size > tail_size) {
    DSEC_ASSIGN(contents, take(header.location * block_size, header.size - tail_size));
  }
  DSEC_ASSIGN(const std::string_view tail, take(tail_offset, tail_size));
  contents += tail;
  return contents;
}

Result<> RecordReader::read_chunks(const ExtendedInode& header, uint64_t offset, Record& record) {
  if (header.format != ExtendedInode::format_of(DataLayout::chunks) ||
      (header.location & ~chunk_bits_mask) != ExtendedInode::chunks_have_indexes) {
    return platform_fault("a file has an unknown format");
  }
  record.attributes.size = header.size;
  record.chunk_bits = block_bits + (header.location & chunk_bits_mask);
  const uint64_t chunk_size = uint64_t{1} << record.chunk_bits;
  const uint64_t count = (header.size - 1) / chunk_size + 1;
  DSEC_ASSIGN(const std::string_view indexes, take(offset, count * sizeof(ChunkIndex)));
  for (uint64_t chunk = 0; chunk < count; ++chunk) {
    const auto index = structure_in<ChunkIndex>(indexes.substr(chunk * sizeof(ChunkIndex)));
    record.chunk_blocks.push_back(index.block);
    if (index.block == no_block) {
      record.attributes.sparse = true;
      continue;
    }
    const uint64_t size = std::min(chunk_size, header.size - chunk * chunk_size);
    if (index.device != 1 || index.block * block_size + size > data_size_) {
      return platform_fault("a file lies outside the data");
    }
    if (size > data_left_) return platform_fault("its files overlap");
    data_left_ -= size;
  }
  return {};
}

}  // namespace dsec::layers::erofs
